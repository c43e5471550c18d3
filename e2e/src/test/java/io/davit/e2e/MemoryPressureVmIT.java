package io.davit.e2e;

/** Evictions by memory use on cgroup v2 under systemd. */
class MemoryPressureVmIT extends MemoryPressureContract {}
