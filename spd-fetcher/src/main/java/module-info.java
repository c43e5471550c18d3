/** Service profiles, cached and available offline. */
module io.davit.spd {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires com.google.protobuf;
  requires transitive io.davit.core;
  requires io.davit.kube;
  requires transitive kubernetes.client.api;
  requires static transitive org.jspecify;
  requires org.slf4j;
  requires tools.jackson.core;
  requires tools.jackson.databind;

  exports io.davit.spd;
}
