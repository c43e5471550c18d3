package io.davit.nri.internal;

import com.google.protobuf.ByteString;
import com.google.protobuf.MessageLite;
import io.davit.nri.Adjustment;
import io.davit.nri.Resources;
import io.davit.proto.nri.ConfigureRequest;
import io.davit.proto.nri.ConfigureResponse;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.Event;
import io.davit.proto.nri.EventRequest;
import io.davit.proto.nri.HugepageLimit;
import io.davit.proto.nri.LinuxContainer;
import io.davit.proto.nri.LinuxDevice;
import io.davit.proto.nri.LinuxNamespace;
import io.davit.proto.nri.LinuxPodSandbox;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.PodSandbox;
import io.davit.proto.nri.RegisterPluginRequest;
import io.davit.proto.nri.SynchronizeResponse;
import io.davit.proto.ttrpc.Request;
import io.davit.proto.ttrpc.Response;
import io.davit.proto.ttrpc.Status;
import io.davit.skeleton.CpuSet;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/**
 * Loads and compiles the code that decodes and encodes calls. Every container on the node waits
 * while a plugin synchronises, and a cold JVM would spend most of that time on classes.
 */
final class WarmUp {
  /** Enough for the quick compiler to take the decoders. */
  private static final int CONTAINERS = 300;

  private WarmUp() {}

  static void run(NriHandler handler) throws IOException {
    Resources resources =
        Resources.empty()
            .withCpus(CpuSet.of(0))
            .withCpuLimit(1)
            .withCpuShares(2)
            .withMemoryLimit(1)
            .withUnified("memory.high", "max");
    Adjustment adjustment =
        Adjustment.empty()
            .withEnv("A", "b")
            .withAnnotation("a", "b")
            .withMount(Path.of("/a"), Path.of("/b"))
            .withResources(resources)
            .withUpdate("other", resources);
    LinuxNamespace namespace = LinuxNamespace.newBuilder().setType("pid").build();
    LinuxResources limits =
        resources.toProto().toBuilder()
            .addHugepageLimits(HugepageLimit.getDefaultInstance())
            .build();
    PodSandbox pod =
        PodSandbox.newBuilder()
            .setId("pod")
            .putLabels("a", "b")
            .putAnnotations("a", "b")
            .setLinux(LinuxPodSandbox.newBuilder().setPodResources(limits).addNamespaces(namespace))
            .build();
    Container container =
        Container.newBuilder()
            .setId("container")
            .putLabels("a", "b")
            .putAnnotations("a", "b")
            .addArgs("a")
            .addEnv("A=b")
            .addAllMounts(adjustment.toProto().getMountsList())
            .setLinux(
                LinuxContainer.newBuilder()
                    .setResources(limits)
                    .addNamespaces(namespace)
                    .addDevices(LinuxDevice.getDefaultInstance()))
            .build();
    for (MessageLite greeting :
        List.of(
            RegisterPluginRequest.newBuilder().build(),
            ConfigureRequest.newBuilder().build(),
            ConfigureResponse.newBuilder().build(),
            Status.newBuilder().build())) {
      var _ = greeting.getParserForType().parseFrom(greeting.toByteString());
    }
    ByteString event =
        EventRequest.newBuilder().setPod(pod).setContainer(container).build().toByteString();
    byte[] request = Request.newBuilder().setPayload(event).build().toByteArray();
    for (int i = 0; i < CONTAINERS; i++) {
      EventRequest decoded = EventRequest.parseFrom(Request.parseFrom(request).getPayload());
      ByteString answer =
          Wire.answer(Event.CREATE_CONTAINER, decoded.getContainer().getId(), adjustment);
      var _ = Response.newBuilder().setPayload(answer).build().toByteArray();
      // On the wire, an event is also a synchronisation of one pod and one container.
      var _ = new Snapshot(Snapshot.MAX_BYTES).add(event, handler);
    }
    var _ =
        SynchronizeResponse.newBuilder()
            .addAllUpdate(Wire.updates(adjustment.updates()))
            .build()
            .toByteString();
  }
}
