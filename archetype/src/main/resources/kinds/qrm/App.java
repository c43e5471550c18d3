import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.QrmResponses;

/** Keeps each container's memory on NUMA node 0. */
final class App implements QrmPlugin {
  static PluginRegistrationWrapper.Builder builder() {
    return PluginRegistrationWrapper.builder(new App());
  }

  @Override
  public String resourceName() {
    return "memory";
  }

  @Override
  public ResourceAllocationResponse allocate(ResourceRequest request) {
    long bytes = (long) request.getResourceRequestsOrThrow("memory");
    return QrmResponses.allocation(request, QrmResponses.memoryNodes(CpuSet.of(0), bytes));
  }
}