/** The wire protocols of the kubelet, container runtimes and Katalyst. */
module io.davit.proto {
  requires com.google.common;
  requires transitive com.google.protobuf;
  requires transitive io.grpc;
  requires io.grpc.protobuf;
  requires transitive io.grpc.stub;

  exports io.davit.proto.cri;
  exports io.davit.proto.deviceplugin;
  exports io.davit.proto.dra;
  exports io.davit.proto.drahealth;
  exports io.davit.proto.drahealth.v1;
  exports io.davit.proto.eviction;
  exports io.davit.proto.nri;
  exports io.davit.proto.podresources;
  exports io.davit.proto.qrm;
  exports io.davit.proto.qrmextension;
  exports io.davit.proto.registration;
  exports io.davit.proto.reporter;
  exports io.davit.proto.ttrpc;
}
