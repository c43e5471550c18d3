package io.davit.deviceplugin.internal;

import com.google.protobuf.ByteString;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.grpc.Rpc;
import io.davit.deviceplugin.Allocation;
import io.davit.deviceplugin.Device;
import io.davit.proto.deviceplugin.AllocateRequest;
import io.davit.proto.deviceplugin.ContainerAllocateRequest;
import io.davit.proto.deviceplugin.ContainerPreferredAllocationRequest;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.proto.deviceplugin.Empty;
import io.davit.proto.deviceplugin.PreStartContainerRequest;
import io.davit.proto.deviceplugin.PreferredAllocationRequest;
import io.grpc.Channel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/**
 * Makes each call that the kubelet will make, so that no pod waits for classes to load. The
 * requests name no device, and so reach none of the author's code.
 */
final class WarmUp {
  private static final Duration TIMEOUT = Duration.ofSeconds(60);

  private WarmUp() {}

  static CompletableFuture<?> run(
      Channel channel, DevicePluginOptions options, Function<Allocation, ByteString> encoder) {
    List<CompletableFuture<?>> calls = new ArrayList<>();
    calls.add(
        Rpc.call(
            channel,
            DevicePluginGrpc.getGetDevicePluginOptionsMethod(),
            Empty.getDefaultInstance(),
            TIMEOUT));
    calls.add(firstList(channel));
    calls.add(
        Rpc.call(
            channel,
            Wire.ALLOCATE,
            AllocateRequest.newBuilder()
                .addContainerRequests(ContainerAllocateRequest.getDefaultInstance())
                .build(),
            TIMEOUT));
    if (options.getGetPreferredAllocationAvailable()) {
      calls.add(
          Rpc.call(
              channel,
              DevicePluginGrpc.getGetPreferredAllocationMethod(),
              PreferredAllocationRequest.newBuilder()
                  .addContainerRequests(ContainerPreferredAllocationRequest.getDefaultInstance())
                  .build(),
              TIMEOUT));
    }
    if (options.getPreStartRequired()) {
      calls.add(
          Rpc.call(
              channel,
              DevicePluginGrpc.getPreStartContainerMethod(),
              PreStartContainerRequest.getDefaultInstance(),
              TIMEOUT));
    }
    encodeSample(encoder);
    return Futures.all(calls);
  }

  /** The stream ends with the channel. */
  private static CompletableFuture<?> firstList(Channel channel) {
    CompletableFuture<Boolean> listed = new CompletableFuture<>();
    Rpc.stream(
        channel,
        Wire.LIST_AND_WATCH,
        Empty.getDefaultInstance(),
        list -> listed.complete(true),
        status -> listed.completeExceptionally(status.asRuntimeException()));
    return listed;
  }

  /** What a request without devices leaves out. */
  private static void encodeSample(Function<Allocation, ByteString> encoder) {
    Path path = Path.of("/sample");
    Device device = Device.of("a").withNode(path).withMount(path, path);
    var _ =
        encoder.apply(Allocation.of(List.of(device.withEnv("A", "1"), device.withEnv("A", "2"))));
    var _ = encoder.apply(Allocation.of(List.of(device, Device.of("b").withEnv("A", "1"))));
  }
}
