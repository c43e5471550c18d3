/** Hosts eviction plugins. */
module io.davit.eviction {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires com.google.protobuf;
  requires transitive io.davit.core;
  requires io.davit.kube;
  requires io.davit.proto;
  requires transitive io.davit.skeleton;
  requires io.grpc;
  requires io.grpc.stub;
  requires transitive kubernetes.client.api;
  requires static transitive org.jspecify;
  requires org.slf4j;
  requires tools.jackson.databind;

  exports io.davit.eviction;
}
