package io.davit.nri.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import com.google.protobuf.ByteString;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.ContainerState;
import io.davit.proto.nri.PodSandbox;
import io.davit.proto.nri.SynchronizeRequest;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HandshakeTest {
  private static final Container BIG =
      Container.newBuilder()
          .setId("big")
          .setState(ContainerState.CONTAINER_RUNNING)
          .addEnv("A=" + "x".repeat(600_000))
          .build();
  private static final ByteString CHUNK =
      SynchronizeRequest.newBuilder()
          .addPods(PodSandbox.newBuilder().setName("web"))
          .addContainers(BIG)
          .setMore(true)
          .build()
          .toByteString();

  @ParameterizedTest
  @CsvSource({
    "'', false",
    "0.0.0-unknown, false",
    "v0.12.0, false",
    "v0.12.1-0.20260101000000-0123456789ab, false",
    "v0.12.1, true",
    "0.12.10, true",
    "v0.13.0-rc.1, true",
    "v1.0.0, true"
  })
  void onlyARuntimeThatCannotDeadlockIsCalledWithUpdates(String version, boolean safe) {
    assertThat(Wire.takesUpdates(version)).isEqualTo(safe);
  }

  @Test
  void chunksThatWouldFillTheHeapAreRefused() throws IOException {
    Snapshot snapshot = new Snapshot(1 << 20);
    NriHandler handler = new NriHandler() {};

    assertThat(snapshot.add(CHUNK, handler)).isTrue();

    assertThat(snapshot.containers()).containsExactly(BIG);
    assertThat(snapshot.pods()).map(PodSandbox::getName).containsExactly("web");
    assertThatIOException()
        .isThrownBy(() -> snapshot.add(CHUNK, handler))
        .withMessageContaining("over 1 MiB");
  }

  @Test
  void aHandlerThatDoesNotReadTheSynchronisationKeepsOnlyIdsAndStates() throws IOException {
    Snapshot snapshot = new Snapshot(1000);
    NriHandler handler =
        new NriHandler() {
          @Override
          public boolean readsSynchronisation() {
            return false;
          }
        };

    assertThat(snapshot.add(CHUNK, handler)).isTrue();

    assertThat(snapshot.containers()).containsExactly(BIG.toBuilder().clearEnv().build());
    assertThat(snapshot.pods()).isEmpty();
  }
}
