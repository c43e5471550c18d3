/** The API-server client, watches that heal, and the pods of this node. */
module io.davit.kube {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires com.google.protobuf;
  requires transitive io.davit.core;
  requires io.fabric8.kubernetes.client.jdkhttp;
  requires java.net.http;
  requires transitive kubernetes.client.api;
  requires kubernetes.model.core;
  requires static transitive org.jspecify;
  requires org.slf4j;
  requires org.snakeyaml.engine;
  requires tools.jackson.core;
  requires tools.jackson.databind;
  // fabric8 has no descriptor to ask for it.
  requires tools.jackson.dataformat.yaml;

  exports io.davit.kube;
  exports io.davit.kube.internal to
      io.davit.dra,
      io.davit.eviction,
      io.davit.reporter,
      io.davit.resource,
      io.davit.spd;
  exports io.davit.kube.internal.http to
      io.davit.dra,
      io.davit.eviction,
      io.davit.reporter,
      io.davit.resource,
      io.davit.spd;
  exports io.davit.kube.internal.watch to
      io.davit.dra,
      io.davit.eviction,
      io.davit.reporter,
      io.davit.spd;
}
