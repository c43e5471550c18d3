package io.davit.deviceplugin;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.LatestValue;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.proto.deviceplugin.ListAndWatchResponse;
import io.davit.proto.deviceplugin.RegisterRequest;
import io.davit.proto.deviceplugin.RegistrationGrpc;
import io.grpc.ManagedChannel;
import io.grpc.ServerServiceDefinition;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** A plugin that is not built on the library. It registers once, with one device. */
final class OtherPlugin implements AutoCloseable {
  static final String ID = "foreign";

  private final UnixServer server;

  OtherPlugin(ComponentRuntime runtime, Path dir, String resource) throws IOException {
    var list = ListAndWatchResponse.newBuilder();
    list.addDevicesBuilder().setID(ID).setHealth("Healthy");
    var lists = new LatestValue<ListAndWatchResponse>();
    lists.set(list.build());
    var service =
        ServerServiceDefinition.builder(DevicePluginGrpc.SERVICE_NAME)
            .addMethod(
                DevicePluginGrpc.getGetDevicePluginOptionsMethod(),
                Rpc.direct(request -> DevicePluginOptions.getDefaultInstance()))
            .addMethod(DevicePluginGrpc.getListAndWatchMethod(), lists.handler());
    server =
        UnixServer.open(runtime.transport(), dir.resolve("other.sock"), List.of(service.build()));
    var request =
        RegisterRequest.newBuilder()
            .setVersion("v1beta1")
            .setEndpoint("other.sock")
            .setResourceName(resource);
    ManagedChannel kubelet = runtime.transport().dial(dir.resolve("kubelet.sock"));
    Rpc.call(kubelet, RegistrationGrpc.getRegisterMethod(), request.build(), Duration.ofMinutes(1))
        .join();
    kubelet.shutdownNow();
  }

  /** One that is killed leaves its socket behind. */
  void leave(boolean killed) {
    if (killed) {
      server.abort();
    } else {
      server.close();
    }
  }

  @Override
  public void close() {
    server.close();
  }
}
