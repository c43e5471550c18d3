/** A fake kubelet, Katalyst host and API server for testing plugins and agents. */
module io.davit.testkit {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires com.google.protobuf;
  requires transitive io.davit.core;
  requires transitive io.davit.proto;
  requires transitive io.grpc;
  requires io.grpc.stub;
  requires jdk.httpserver;
  requires static transitive org.jspecify;
  requires static org.junit.jupiter.api;
  requires org.slf4j;
  requires transitive tools.jackson.databind;

  exports io.davit.testkit;
}
