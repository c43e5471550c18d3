/** Eviction, reporter and QRM plugins, CDI files and the pod-resources client. */
module io.davit.skeleton {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires com.google.protobuf;
  requires transitive io.davit.core;
  requires transitive io.davit.proto;
  requires io.grpc;
  requires io.grpc.inprocess;
  requires static transitive org.jspecify;
  requires org.slf4j;
  requires tools.jackson.core;

  exports io.davit.skeleton;
  exports io.davit.skeleton.internal to
      io.davit.deviceplugin,
      io.davit.dra,
      io.davit.eviction,
      io.davit.nri,
      io.davit.reporter,
      io.davit.resource;
  exports io.davit.skeleton.internal.route to
      io.davit.deviceplugin,
      io.davit.dra,
      io.davit.nri;
  exports io.davit.skeleton.internal.service to
      io.davit.eviction,
      io.davit.reporter,
      io.davit.resource;
}
