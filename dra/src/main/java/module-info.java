/** Dynamic resource allocation drivers. */
module io.davit.dra {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires transitive io.davit.core;
  requires io.davit.kube;
  requires transitive io.davit.node;
  requires io.davit.proto;
  requires transitive io.davit.skeleton;
  requires io.grpc;
  requires transitive kubernetes.client.api;
  requires transitive kubernetes.model.resource;
  requires static transitive org.jspecify;
  requires org.slf4j;
  requires tools.jackson.core;
  requires tools.jackson.databind;

  exports io.davit.dra;
}
