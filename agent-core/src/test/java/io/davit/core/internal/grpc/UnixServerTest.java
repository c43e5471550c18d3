package io.davit.core.internal.grpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.RawPlugin;
import io.davit.core.internal.WithRuntime;
import io.davit.proto.registration.InfoRequest;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatus;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class UnixServerTest extends WithRuntime {
  private final RawPlugin plugin = RawPlugin.named("one");

  @Test
  void appearsPrivateAndOnlyAfterItsSelfCheck() throws Exception {
    Path socket = dir.resolve("new/a.sock");
    AtomicBoolean visibleEarly = new AtomicBoolean(true);
    UnixServer server =
        keep(
            UnixServer.open(
                runtime.transport(),
                socket,
                plugin.services(),
                channel ->
                    RawPlugin.ask(channel).thenRun(() -> visibleEarly.set(Files.exists(socket)))));

    assertThat(visibleEarly).isFalse();
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(socket)))
        .isEqualTo("rw-------");
    assertThat(socket.getParent().toFile().list()).containsExactly("a.sock");
    server.close();
    assertThat(socket.getParent()).isEmptyDirectory();
  }

  @Test
  void aFailedSelfCheckLeavesNothing() {
    assertThatThrownBy(() ->
            UnixServer.open(runtime.transport(), dir.resolve("a.sock"), List.of(), RawPlugin::ask))
        .hasMessageContaining("a.sock")
        .hasMessageContaining("UNIMPLEMENTED");
    assertThat(dir).isEmptyDirectory();
  }

  @Test
  void replacesAStaleSocketButNeitherALiveOneNorAFile() throws Exception {
    leaveStaleSocket(dir.resolve("a.sock"));
    assertThat(serve("a.sock", plugin).replacedStale()).isTrue();

    assertThatThrownBy(() -> serve("a.sock", RawPlugin.named("two")))
        .isInstanceOf(UnixServer.InUseException.class);
    assertThat(RawPlugin.ask(dial(dir.resolve("a.sock"))).get().getName()).isEqualTo("one");

    Files.writeString(dir.resolve("b.sock"), "precious");
    assertThatThrownBy(() -> serve("b.sock", plugin))
        .hasMessageContaining("b.sock is another kind of file");
    assertThat(dir.resolve("b.sock")).hasContent("precious");
  }

  @Test
  void closingNeverRemovesASuccessorsSocket() throws Exception {
    UnixServer old = serve("a.sock", plugin);
    Files.delete(old.socket());
    UnixServer crashed = serve("a.sock", plugin);
    crashed.abort();
    serve("a.sock", RawPlugin.named("two"));

    old.close();
    crashed.close();

    assertThat(RawPlugin.ask(dial(old.socket())).get().getName()).isEqualTo("two");
  }

  @Test
  void countsPathLengthInBytes() throws Exception {
    String fits = "x".repeat(106 - Sockets.length(dir) - 1);
    assertThat(RawPlugin.ask(dial(serve(fits, plugin).socket())).get().getName()).isEqualTo("one");
    assertThatThrownBy(() -> serve(fits + "x", plugin))
        .hasMessageContaining("107 bytes; the limit is 106");
    assertThatThrownBy(() -> serve(fits + "xx", plugin))
        .hasMessageContaining("108 bytes; the limit is 106");
  }

  @Test
  void anUnwritableDirectoryIsNamed() {
    assertThatThrownBy(() ->
            UnixServer.open(
                runtime.transport(), Path.of("/proc/self/fd/a.sock"), plugin.services()))
        .hasMessageStartingWith("cannot serve on /proc/self/fd/a.sock: ");
  }

  @ParameterizedTest
  @ValueSource(strings = {"localhost", "", "/var/lib/katalyst/x~1.sock", "%2Fvar%2Flib%2Fx.sock"})
  void acceptsEveryAuthority(String authority) throws Exception {
    Channel channel = dial(serve("a.sock", plugin).socket());
    assertThat(
            io.grpc.stub.ClientCalls.blockingUnaryCall(
                    channel,
                    RegistrationGrpc.getGetInfoMethod(),
                    CallOptions.DEFAULT.withAuthority(authority),
                    InfoRequest.getDefaultInstance())
                .getName())
        .isEqualTo("one");
  }

  @Test
  void takesLargeMessagesUpToItsLimit() throws Exception {
    var stub = RegistrationGrpc.newBlockingStub(dial(serve("a.sock", plugin).socket()));
    stub.notifyRegistrationStatus(
        RegistrationStatus.newBuilder().setError("x".repeat(12 << 20)).build());
    assertThat(plugin.verdicts.get(0).getError().length()).isEqualTo(12 << 20);

    var tooLarge =
        RegistrationStatus.newBuilder().setError("x".repeat(Transport.MAX_MESSAGE_BYTES)).build();
    assertThatThrownBy(() -> stub.notifyRegistrationStatus(tooLarge))
        .isInstanceOf(StatusRuntimeException.class);
    assertThat(stub.getInfo(InfoRequest.getDefaultInstance()).getName()).isEqualTo("one");
    assertThat(plugin.verdicts).hasSize(1);
  }

  @Test
  void countsItsClients() throws Exception {
    UnixServer server = serve("a.sock", plugin);
    ManagedChannel first = dial(server.socket());
    RawPlugin.ask(first).get();
    RawPlugin.ask(dial(server.socket())).get();
    eventually().until(() -> server.connections() == 2);
    first.shutdownNow();
    eventually().until(() -> server.connections() == 1);
  }
}
