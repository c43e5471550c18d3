package io.davit.core.internal.discovery;

/** The kinds of plugin that Katalyst's hosts take, as GetInfo names them. */
public final class PluginType {
  public static final String EVICTION = "EvictionPlugin";
  public static final String REPORTER = "ReporterPlugin";
  public static final String QRM = "ResourcePlugin";

  /** The only version of each of the three protocols. */
  public static final String VERSION = "v1alpha1";

  private PluginType() {}
}
