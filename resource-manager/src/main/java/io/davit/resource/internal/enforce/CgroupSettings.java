package io.davit.resource.internal.enforce;

import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.LinuxResources;
import io.davit.skeleton.CpuSet;

/** The settings of a container that can change while it runs. An empty set or 0 is unset. */
record CgroupSettings(CpuSet cpus, CpuSet mems, long memoryLimit) {
  static final CgroupSettings UNSET = new CgroupSettings(CpuSet.of(), CpuSet.of(), 0);

  static CgroupSettings of(Container container) {
    LinuxResources set = container.getLinux().getResources();
    return new CgroupSettings(
        cpuset(set.getCpu().getCpus()),
        cpuset(set.getCpu().getMems()),
        set.getMemory().getLimit().getValue());
  }

  private static CpuSet cpuset(String text) {
    try {
      return CpuSet.parse(text);
    } catch (IllegalArgumentException inAnotherNotation) {
      return CpuSet.of();
    }
  }

  /** These settings, with those that the others set in their place. */
  CgroupSettings and(CgroupSettings others) {
    return new CgroupSettings(
        others.cpus.isEmpty() ? cpus : others.cpus,
        others.mems.isEmpty() ? mems : others.mems,
        others.memoryLimit == 0 ? memoryLimit : others.memoryLimit);
  }

  Resources toResources() {
    Resources resources = Resources.empty();
    resources = cpus.isEmpty() ? resources : resources.withCpus(cpus);
    resources = mems.isEmpty() ? resources : resources.withMems(mems);
    return memoryLimit == 0 ? resources : resources.withMemoryLimit(memoryLimit);
  }
}
