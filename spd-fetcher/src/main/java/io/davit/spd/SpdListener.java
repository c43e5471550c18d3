package io.davit.spd;

import java.util.Optional;

/** Hears of changes to the profiles in use. */
@FunctionalInterface
public interface SpdListener {
  /**
   * Called after a profile was first fetched, changed or was deleted; not when it is restored from
   * disk or expires. Calls come one at a time on a worker thread, and may block for 10 s. A
   * listener that falls behind gets only the latest state of each profile. A throw is logged.
   *
   * @param profile empty if it was deleted
   */
  void onChange(String namespace, String name, Optional<ServiceProfileDescriptor> profile)
      throws Exception;
}
