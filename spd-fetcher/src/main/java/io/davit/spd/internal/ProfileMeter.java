package io.davit.spd.internal;

import io.davit.core.internal.status.Metrics;

/** The counters that each profile has, under Katalyst's names and tags. */
enum ProfileMeter {
  GET_CNC_TARGET_FAILED("spd_manager_get_cnc_target_failed"),
  UPDATE_CACHE_SUCCESS("spd_manager_update_cache_success"),
  UPDATE_CACHE_FAILED("spd_manager_update_cache_failed"),
  DELETE_CACHE("spd_manager_delete_cache"),
  CACHE_NOT_FOUND("spd_manager_cache_not_found"),
  STALE_SERVED("spd_manager_stale_served");

  private final String metric;

  ProfileMeter(String metric) {
    this.metric = metric;
  }

  void add(Metrics metrics, ProfileKey key, long amount) {
    metrics.add(metric, (double) amount, tags(key));
  }

  static void forget(Metrics metrics, ProfileKey key) {
    for (ProfileMeter meter : values()) {
      metrics.remove(meter.metric, tags(key));
    }
  }

  private static String[] tags(ProfileKey key) {
    return new String[] {"spdNamespace", key.namespace(), "spdName", key.name()};
  }
}
