/** Hosts QRM plugins. */
module io.davit.resource {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires com.google.protobuf;
  requires transitive io.davit.core;
  requires io.davit.kube;
  requires transitive io.davit.node;
  requires io.davit.nri;
  requires transitive io.davit.proto;
  requires transitive io.davit.skeleton;
  requires io.grpc;
  requires transitive kubernetes.client.api;
  requires static transitive org.jspecify;
  requires org.slf4j;
  requires tools.jackson.core;
  requires tools.jackson.databind;

  exports io.davit.resource;
}
