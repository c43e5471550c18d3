package io.davit.skeleton;

import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import java.util.List;

/**
 * A condition that holds on this node. The host keeps the taint {@code
 * node.katalyst.kubewharf.io/NAME} in place until five minutes after it last heard of it.
 *
 * @param reclaimedOnly false to taint the Node; true to taint the CustomNodeResource, which affects
 *     only {@code reclaimed_cores} pods
 */
public record EvictionCondition(String name, List<Effect> effects, boolean reclaimedOnly) {
  /** What a taint does to pods that do not tolerate it. */
  public enum Effect {
    NO_SCHEDULE,
    PREFER_NO_SCHEDULE,
    /** Kubernetes itself deletes the pods, with no regard for budgets or the host's protections. */
    NO_EXECUTE
  }

  /** Refuses a name that cannot end a taint's key, and a condition with no effect. */
  public EvictionCondition {
    effects = List.copyOf(effects);
    if (!Names.isNamePart(name)) {
      throw new IllegalArgumentException(
          "condition name "
              + Errors.quote(name)
              + " must be 1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end");
    }
    if (effects.isEmpty()) {
      throw new IllegalArgumentException("condition " + name + " needs at least one effect");
    }
  }

  /** A condition that taints the Node. */
  public static EvictionCondition node(String name, Effect... effects) {
    return new EvictionCondition(name, List.of(effects), false);
  }

  /** A condition that taints the CustomNodeResource for {@code reclaimed_cores} pods. */
  public static EvictionCondition reclaimed(String name, Effect... effects) {
    return new EvictionCondition(name, List.of(effects), true);
  }
}
