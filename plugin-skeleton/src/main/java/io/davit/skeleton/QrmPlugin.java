package io.davit.skeleton;

import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceRequest;

/** Allocates one resource to containers. */
public interface QrmPlugin extends GenericPlugin {
  /** The resource, such as {@code cpu}. The host knows the plugin by it. */
  String resourceName();

  @Override
  default String name() {
    return resourceName();
  }

  /** Answers Allocate. */
  ResourceAllocationResponse allocate(ResourceRequest request) throws Exception;
}
