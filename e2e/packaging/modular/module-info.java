/** A plugin on the module path, which names nothing but the modules of Davit that it calls. */
module example {
  requires io.davit.deviceplugin;
  requires io.davit.dra;
  requires io.davit.eviction;
  requires io.davit.kube;
  requires io.davit.reporter;
  requires io.davit.spd;
  requires io.davit.testkit;
}
