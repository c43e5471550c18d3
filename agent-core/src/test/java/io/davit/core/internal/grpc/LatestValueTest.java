package io.davit.core.internal.grpc;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.WithRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.Futures;
import io.davit.proto.deviceplugin.Device;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.Empty;
import io.davit.proto.deviceplugin.ListAndWatchResponse;
import io.grpc.Channel;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class LatestValueTest extends WithRuntime {
  private final LatestValue<ListAndWatchResponse> latest = new LatestValue<>();
  private Channel channel;

  @BeforeEach
  void serveTheStream() throws IOException {
    var service =
        ServerServiceDefinition.builder(DevicePluginGrpc.SERVICE_NAME)
            .addMethod(DevicePluginGrpc.getListAndWatchMethod(), latest.handler())
            .build();
    channel =
        dial(
            keep(UnixServer.open(runtime.transport(), dir.resolve("a.sock"), List.of(service)))
                .socket());
  }

  @Test
  void everyLiveStreamEndsOnTheLastValueWhilePublishersRace() throws Exception {
    AtomicReference<String> first = new AtomicReference<>();
    subscribe(first);
    List<CompletableFuture<Boolean>> publishers = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      publishers.add(
          runtime
              .loop()
              .blocking(() -> {
                for (int n = 0; n < 500; n++) {
                  latest.set(list("racing-" + n));
                  if (n % 50 == 0) {
                    subscribe(new AtomicReference<>()).cancel();
                  }
                }
                return true;
              }));
    }
    Futures.all(publishers).get();
    latest.set(list("last"));
    AtomicReference<String> second = new AtomicReference<>();
    subscribe(second);

    eventually()
        .until(() ->
            "last".equals(first.get()) && "last".equals(second.get()) && latest.subscribers() == 2);
  }

  @Test
  void observersHearOfStreamsOpeningAndEnding() {
    List<Integer> counts = new CopyOnWriteArrayList<>();
    latest.observe(() -> counts.add(latest.subscribers()));
    subscribe(new AtomicReference<>());
    eventually().until(() -> counts.equals(List.of(1)));
    latest.endStreams(Status.OK);
    assertThat(counts).containsExactly(1, 0);
  }

  private Cancellable subscribe(AtomicReference<String> newest) {
    return Rpc.stream(
        channel,
        DevicePluginGrpc.getListAndWatchMethod(),
        Empty.getDefaultInstance(),
        (ListAndWatchResponse list) -> newest.set(list.getDevices(0).getID()),
        status -> {});
  }

  private static ListAndWatchResponse list(String id) {
    return ListAndWatchResponse.newBuilder().addDevices(Device.newBuilder().setID(id)).build();
  }
}
