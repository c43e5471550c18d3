package io.davit.core.internal;

import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.proto.registration.InfoRequest;
import io.davit.proto.registration.PluginInfo;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatus;
import io.davit.proto.registration.RegistrationStatusResponse;
import io.grpc.Channel;
import io.grpc.ServerServiceDefinition;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;

/** The registration service alone, which records the verdicts that it is told. */
public final class RawPlugin {
  public final List<RegistrationStatus> verdicts = new CopyOnWriteArrayList<>();
  public final CompletableFuture<PluginInfo> info = new CompletableFuture<>();

  public static RawPlugin named(String name) {
    return of(info(name).build());
  }

  public static RawPlugin of(PluginInfo info) {
    RawPlugin plugin = new RawPlugin();
    plugin.info.complete(info);
    return plugin;
  }

  public static PluginInfo.Builder info(String name) {
    return PluginInfo.newBuilder()
        .setType(PluginType.REPORTER)
        .setName(name)
        .addSupportedVersions(PluginType.VERSION);
  }

  public static CompletableFuture<PluginInfo> ask(Channel channel) {
    return Rpc.call(
        channel,
        RegistrationGrpc.getGetInfoMethod(),
        InfoRequest.getDefaultInstance(),
        Duration.ofSeconds(30));
  }

  public List<ServerServiceDefinition> services() {
    return List.of(
        ServerServiceDefinition.builder(RegistrationGrpc.SERVICE_NAME)
            .addMethod(RegistrationGrpc.getGetInfoMethod(), Rpc.async(request -> info))
            .addMethod(
                RegistrationGrpc.getNotifyRegistrationStatusMethod(),
                Rpc.direct(verdict -> {
                  verdicts.add(verdict);
                  return RegistrationStatusResponse.getDefaultInstance();
                }))
            .build());
  }
}
