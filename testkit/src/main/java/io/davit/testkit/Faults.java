package io.davit.testkit;

import java.util.EnumSet;
import java.util.Set;

/** The faults in force. They outlast restarts of the kubelet. */
final class Faults {
  private final Set<KubeletFault> active = EnumSet.noneOf(KubeletFault.class);

  private volatile KubeletVersion version = KubeletVersion.V1_37;

  KubeletVersion version() {
    return version;
  }

  void behaveAs(KubeletVersion release) {
    version = release;
  }

  synchronized void inject(KubeletFault fault) {
    active.add(fault);
  }

  synchronized void clear(KubeletFault fault) {
    active.remove(fault);
    notifyAll();
  }

  synchronized boolean has(KubeletFault fault) {
    return active.contains(fault);
  }

  synchronized void awaitCleared(KubeletFault fault) throws InterruptedException {
    while (active.contains(fault)) {
      wait();
    }
  }

  void refuseIfInjected() {
    if (has(KubeletFault.REFUSE_REGISTRATION)) {
      throw new KubeletException("registration refused by the fake kubelet");
    }
  }
}
