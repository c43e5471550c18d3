package io.davit.skeleton.internal;

import io.davit.core.internal.Env;
import io.davit.core.internal.Names;
import io.davit.core.internal.PluginType;
import io.davit.core.internal.Rpc;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.skeleton.QrmPlugin;
import io.grpc.ServerServiceDefinition;
import java.util.List;

/** The QRM protocol around a {@link QrmPlugin}. */
public final class QrmService extends PluginService {
  private final String resourceName;
  private final ResourcePluginOptions options = ResourcePluginOptions.getDefaultInstance();
  private final ServerServiceDefinition definition;

  public QrmService(Env env, QrmPlugin plugin, PluginTimings timings) {
    super(env, PluginType.QRM, plugin, timings);
    resourceName = Names.checkQualifiedName("resourceName", plugin.resourceName());
    definition =
        ServerServiceDefinition.builder(ResourcePluginGrpc.SERVICE_NAME)
            .addMethod(
                ResourcePluginGrpc.getGetResourcePluginOptionsMethod(),
                Rpc.direct(request -> options))
            .addMethod(
                ResourcePluginGrpc.getAllocateMethod(),
                Rpc.guarded(guard("allocate"), plugin::allocate))
            .build();
  }

  /** What the plugin advertises, also in a legacy Register call. */
  public ResourcePluginOptions options() {
    return options;
  }

  @Override
  public String registeredName() {
    return resourceName;
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of(definition);
  }
}
