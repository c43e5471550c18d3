package io.davit.kube.internal.http;

/**
 * A kind of API object, as it appears in URLs and RBAC rules.
 *
 * @param group empty for the core group
 */
public record Resource(String group, String version, String plural) {
  public static final Resource PODS = new Resource("", "v1", "pods");
  public static final Resource NODES = new Resource("", "v1", "nodes");
  public static final Resource EVENTS = new Resource("", "v1", "events");
  public static final Resource CUSTOM_NODE_RESOURCES =
      new Resource("node.katalyst.kubewharf.io", "v1alpha1", "customnoderesources");

  /** The value of an object's {@code apiVersion}. */
  public String apiVersion() {
    return group.isEmpty() ? version : group + "/" + version;
  }
}
