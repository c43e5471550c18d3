package io.davit.e2e;

/** The node module on this machine's own cgroups, under the kubelet's cgroup root. */
class MachineIT extends UsageContract {}
