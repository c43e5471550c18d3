package io.davit.skeleton;

/** The container to which the kubelet gave a device. The kubelet does not tell the pod's UID. */
public record DeviceHolder(String namespace, String pod, String container) {
  @Override
  public String toString() {
    return namespace + "/" + pod + "/" + container;
  }
}
