package io.davit.eviction.internal.taint;

import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.proto.eviction.Condition;
import io.davit.proto.eviction.ConditionType;
import io.davit.skeleton.internal.service.EvictionService;
import java.util.List;
import java.util.function.Consumer;

/** A condition that a plugin says holds, as the taints that it calls for. */
public record MetCondition(String taintKey, ConditionType type, List<String> effects) {
  static final String KEY_PREFIX = "node.katalyst.kubewharf.io/";

  private static final List<String> EFFECTS =
      List.of("NoExecute", "NoSchedule", "PreferNoSchedule");

  /**
   * Leaves out effects that Kubernetes does not know, as Katalyst does, and tells of the first.
   *
   * @throws IllegalArgumentException if the API server would refuse the key, and with it the taints
   *     of every other plugin
   */
  public static MetCondition of(Condition condition, Consumer<String> problems) {
    String key =
        Names.checkQualifiedName(
            "the taint key of its condition", KEY_PREFIX + condition.getConditionName());
    ConditionType type = condition.getConditionType();
    if (type == ConditionType.UNRECOGNIZED) {
      throw new IllegalArgumentException(
          "condition_type " + condition.getConditionTypeValue() + " is unknown");
    }
    String prefix =
        type == ConditionType.CNR_CONDITION ? EvictionService.RECLAIMED_EFFECT_PREFIX : "";
    List<String> known = EFFECTS.stream().map(effect -> prefix + effect).toList();
    List<String> given = condition.getEffectsList();
    given.stream()
        .filter(effect -> !known.contains(effect))
        .findFirst()
        .ifPresent(effect ->
            problems.accept(
                "the effect " + Errors.quote(effect) + " is ignored; use one of " + known));
    return new MetCondition(
        key, type, EFFECTS.stream().filter(effect -> given.contains(prefix + effect)).toList());
  }
}
