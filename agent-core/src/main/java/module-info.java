/** Unix-socket gRPC, lifecycle, discovery, checkpoints, health and the node agent. */
module io.davit.core {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires transitive com.google.protobuf;
  requires io.davit.proto;
  requires io.grpc;
  requires io.grpc.netty.shaded;
  requires transitive micrometer.core;
  requires micrometer.registry.prometheus;
  requires static transitive org.jspecify;
  requires org.slf4j;
  requires tools.jackson.core;

  exports io.davit.core;
  exports io.davit.core.internal to
      io.davit.deviceplugin,
      io.davit.dra,
      io.davit.eviction,
      io.davit.kube,
      io.davit.nri,
      io.davit.reporter,
      io.davit.resource,
      io.davit.skeleton,
      io.davit.spd,
      io.davit.testkit;
  exports io.davit.core.internal.concurrent to
      io.davit.deviceplugin,
      io.davit.dra,
      io.davit.eviction,
      io.davit.kube,
      io.davit.nri,
      io.davit.reporter,
      io.davit.resource,
      io.davit.skeleton,
      io.davit.spd,
      io.davit.testkit;
  exports io.davit.core.internal.discovery to
      io.davit.eviction,
      io.davit.reporter,
      io.davit.resource,
      io.davit.skeleton,
      io.davit.testkit;
  exports io.davit.core.internal.files to
      io.davit.dra,
      io.davit.eviction,
      io.davit.nri,
      io.davit.reporter,
      io.davit.resource,
      io.davit.skeleton,
      io.davit.spd;
  exports io.davit.core.internal.grpc to
      io.davit.deviceplugin,
      io.davit.dra,
      io.davit.eviction,
      io.davit.nri,
      io.davit.reporter,
      io.davit.resource,
      io.davit.skeleton,
      io.davit.testkit;
  exports io.davit.core.internal.status to
      io.davit.deviceplugin,
      io.davit.dra,
      io.davit.eviction,
      io.davit.kube,
      io.davit.nri,
      io.davit.reporter,
      io.davit.resource,
      io.davit.skeleton,
      io.davit.spd,
      io.davit.testkit;
  exports io.davit.core.internal.text to
      io.davit.deviceplugin,
      io.davit.dra,
      io.davit.eviction,
      io.davit.kube,
      io.davit.node,
      io.davit.nri,
      io.davit.reporter,
      io.davit.resource,
      io.davit.skeleton,
      io.davit.spd,
      io.davit.testkit;
}
