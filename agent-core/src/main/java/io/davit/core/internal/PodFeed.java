package io.davit.core.internal;

import io.davit.core.PodView;
import java.util.List;

/** A watch of the node's pods, as the module with the Kubernetes client gives it. Any thread. */
public interface PodFeed {
  List<PodView> pods();

  boolean isFresh();

  /** Runs it on the loop after the pods or their freshness changed, and soon if they are known. */
  void addListener(Runnable listener);
}
