/** NRI plugins of a container runtime. */
module io.davit.nri {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires com.google.protobuf;
  requires transitive io.davit.core;
  requires transitive io.davit.proto;
  requires transitive io.davit.skeleton;
  requires io.grpc;
  requires io.grpc.netty.shaded;
  requires static transitive org.jspecify;
  requires org.slf4j;

  exports io.davit.nri;
  exports io.davit.nri.internal to
      io.davit.resource;
}
