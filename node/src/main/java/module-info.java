/** Facts about this machine: topology, usage and devices. */
module io.davit.node {
  requires com.google.common;
  requires transitive io.davit.core;
  requires static transitive org.jspecify;

  exports io.davit.node;
  exports io.davit.node.internal to
      io.davit.deviceplugin,
      io.davit.dra,
      io.davit.resource;
}
