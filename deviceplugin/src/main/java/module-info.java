/** Kubelet device plugins. */
module io.davit.deviceplugin {
  requires com.google.common;
  requires static com.google.errorprone.annotations;
  requires com.google.protobuf;
  requires transitive io.davit.core;
  requires transitive io.davit.node;
  requires io.davit.proto;
  requires transitive io.davit.skeleton;
  requires io.grpc;
  requires static transitive org.jspecify;
  requires org.slf4j;
  requires tools.jackson.core;

  exports io.davit.deviceplugin;
}
