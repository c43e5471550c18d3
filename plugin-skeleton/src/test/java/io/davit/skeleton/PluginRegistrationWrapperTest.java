package io.davit.skeleton;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import com.google.common.io.MoreFiles;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.proto.registration.InfoRequest;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatus;
import io.davit.proto.reporter.Empty;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeKatalyst;
import io.grpc.ManagedChannel;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.LoggerFactory;

class PluginRegistrationWrapperTest {
  @TempDir Path root;
  private Path dir;
  private final FakeClock clock = new FakeClock();
  private final SimpleMeterRegistry meters = new SimpleMeterRegistry();
  private final Deque<AutoCloseable> opened = new ArrayDeque<>();
  private final Recorder plugin = new Recorder();

  private static final class Recorder implements ReporterPlugin, EvictionPlugin {
    final List<String> calls = new CopyOnWriteArrayList<>();
    final AtomicInteger failingStarts = new AtomicInteger();
    final AtomicInteger failingStops = new AtomicInteger();

    @Override
    public String name() {
      return "p";
    }

    @Override
    public void start(PluginContext context) throws IOException {
      calls.add("start");
      if (failingStarts.getAndDecrement() > 0) {
        throw new IOException("no driver");
      }
    }

    @Override
    public void stop() throws IOException {
      calls.add("stop");
      if (failingStops.getAndDecrement() > 0) {
        throw new IOException("busy");
      }
    }

    @Override
    public List<ReportContent> report() {
      return List.of();
    }
  }

  @BeforeEach
  void nameTheDirectory() {
    dir = root.resolve("socks");
  }

  @AfterEach
  void leavesNoTimerOrThread() throws Exception {
    for (AutoCloseable closeable : opened) {
      closeable.close();
    }
    assertThat(clock.pendingTimers()).isZero();
    eventually()
        .until(() ->
            Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().startsWith("davit-p-")));
  }

  private <T extends AutoCloseable> T keep(T closeable) {
    opened.push(closeable);
    return closeable;
  }

  private PluginRegistrationWrapper.Builder builder() {
    return PluginRegistrationWrapper.builder((ReporterPlugin) plugin)
        .pluginDir(dir)
        .scheduler(clock)
        .meterRegistry(meters);
  }

  private PluginRegistrationWrapper start(PluginRegistrationWrapper.Builder builder) {
    PluginRegistrationWrapper wrapper = keep(builder.build());
    wrapper.start();
    return wrapper;
  }

  private static ConditionFactory eventually() {
    return await().pollInterval(Duration.ofMillis(5)).atMost(Duration.ofSeconds(60));
  }

  private void asTimePasses(Callable<Boolean> condition) {
    asTimePasses(Duration.ofMillis(200), condition);
  }

  private void asTimePasses(Duration step, Callable<Boolean> condition) {
    eventually()
        .until(() -> {
          if (condition.call()) {
            return true;
          }
          clock.advance(step);
          return false;
        });
  }

  private static Optional<Path> socket(PluginRegistrationWrapper wrapper) {
    return wrapper.plugins().get(0).socket();
  }

  private static Path awaitSocket(PluginRegistrationWrapper wrapper) {
    return eventually().until(() -> socket(wrapper), Optional::isPresent).orElseThrow();
  }

  private ManagedChannel dial(Path socket) {
    ManagedChannel channel = keep(ComponentRuntime.standalone("go-host")).transport().dial(socket);
    opened.push(channel::shutdownNow);
    return channel;
  }

  /** Registers the socket as the Go agent does, and returns the connection that it keeps. */
  private ManagedChannel registerByHand(PluginRegistrationWrapper wrapper) {
    ManagedChannel channel = dial(awaitSocket(wrapper));
    var registration = RegistrationGrpc.newBlockingStub(channel);
    registration.getInfo(InfoRequest.getDefaultInstance());
    ReporterPluginGrpc.newBlockingStub(channel).getReportContent(Empty.getDefaultInstance());
    registration.notifyRegistrationStatus(
        RegistrationStatus.newBuilder().setPluginRegistered(true).build());
    eventually().until(() -> wrapper.health().ready());
    return channel;
  }

  @Test
  void waitsQuietlyForAHostThenRegistersAndCleansUp() {
    PluginRegistrationWrapper wrapper = start(builder());
    assertThat(awaitSocket(wrapper)).isEqualTo(dir.resolve("p.sock"));
    clock.advance(Duration.ofHours(1));
    assertThat(wrapper.health())
        .isEqualTo(ComponentHealth.notReady("p: waiting for a host in " + dir));

    FakeKatalyst host = keep(FakeKatalyst.start(dir));
    eventually().until(() -> wrapper.health().equals(ComponentHealth.OK));
    assertThat(wrapper.plugins())
        .containsExactly(
            new PluginStatus(
                "ReporterPlugin", "p", Optional.of(dir.resolve("p.sock")), true, List.of()));
    assertThat(host.reporter("p").report()).isEmpty();

    wrapper.close();
    wrapper.close();
    assertThat(dir).isEmptyDirectory();
    assertThat(plugin.calls).containsExactly("start", "stop");
    assertThatThrownBy(wrapper::start).hasMessageContaining("is closed");
    assertThatThrownBy(wrapper::restart).hasMessageContaining("not running");
  }

  @Test
  void servesEachDistinctDirectoryOnceAndLooksAgainAtEachStart() throws IOException {
    Path alias = Files.createSymbolicLink(root.resolve("alias"), Files.createDirectory(dir));
    PluginRegistrationWrapper wrapper =
        start(builder().pluginDir(alias).pluginDir(root.resolve("x/y")));
    Callable<List<Path>> sockets =
        () -> wrapper.plugins().stream().flatMap(status -> status.socket().stream()).toList();
    eventually().until(sockets, List.of(dir.resolve("p.sock"), root.resolve("x/y/p.sock"))::equals);

    Files.delete(alias);
    wrapper.restart();
    eventually().until(sockets, found -> found.size() == 3);
    assertThat(plugin.calls).containsExactly("start", "stop", "start");
  }

  @Test
  void anObjectOfTwoKindsRegistersAsBoth() {
    FakeKatalyst host = keep(FakeKatalyst.start(dir));
    start(builder());
    start(PluginRegistrationWrapper.builder((EvictionPlugin) plugin).pluginDir(dir));
    assertThat(host.eviction("p").token()).isEmpty();
    assertThat(host.reporter("p").report()).isEmpty();
  }

  @Test
  void repairsADeletedSocketAndADeletedDirectory() throws IOException {
    FakeKatalyst host = keep(FakeKatalyst.start(dir));
    PluginRegistrationWrapper wrapper = start(builder());
    eventually().until(() -> wrapper.health().ready());

    Files.delete(dir.resolve("p.sock"));
    eventually().until(() -> host.registrations("p") == 2 && wrapper.health().ready());
    MoreFiles.deleteRecursively(Files.move(dir, root.resolve("gone")));
    eventually().until(() -> host.registrations("p") == 3 && wrapper.health().ready());
    assertThat(plugin.calls).containsExactly("start");
  }

  @Test
  void saysWhyItWasRefusedAndTriesANewSocket() {
    PluginRegistrationWrapper wrapper = start(builder());
    Path refused = awaitSocket(wrapper);
    RegistrationGrpc.newBlockingStub(dial(refused))
        .notifyRegistrationStatus(RegistrationStatus.newBuilder().setError("not today").build());
    eventually()
        .until(
            () -> wrapper.plugins().get(0).problems().toString().contains("refused p: not today"));

    asTimePasses(() -> !Files.exists(refused) && socket(wrapper).isPresent());
    registerByHand(wrapper);
    assertThat(wrapper.health().problems()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"no handler registered for plugin type: ReporterPlugin", "not here"})
  void keepsASocketThatOneHostUsesWhileAnotherRefusesIt(String reason) {
    PluginRegistrationWrapper wrapper = start(builder());
    ManagedChannel user = registerByHand(wrapper);
    Path socket = awaitSocket(wrapper);

    for (int i = 0; i < 3; i++) {
      ManagedChannel other = dial(socket);
      var registration = RegistrationGrpc.newBlockingStub(other);
      registration.getInfo(InfoRequest.getDefaultInstance());
      registration.notifyRegistrationStatus(
          RegistrationStatus.newBuilder().setError(reason).build());
      other.shutdownNow();
      assertThat(wrapper.health()).isEqualTo(ComponentHealth.OK);
      clock.advance(Duration.ofSeconds(4));
    }

    assertThat(socket(wrapper)).contains(socket);
    user.shutdownNow();
    asTimePasses(() -> !Files.exists(socket) && socket(wrapper).isPresent());
  }

  @Test
  void aHostThatAsksAndGivesNoVerdictGetsANewSocket() {
    PluginRegistrationWrapper wrapper = start(builder());
    Path asked = awaitSocket(wrapper);
    RegistrationGrpc.newBlockingStub(dial(asked)).getInfo(InfoRequest.getDefaultInstance());
    asTimePasses(() -> !Files.exists(asked) && socket(wrapper).isPresent());
    assertThat(dir.toFile().list()).hasSize(1);
  }

  @Test
  void replacesTheSocketsOfItsDeadPredecessors() throws IOException {
    for (String name : List.of("p.sock", "p~0123ab.sock", "other.sock")) {
      try (ServerSocketChannel dead = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
        dead.bind(UnixDomainSocketAddress.of(Files.createDirectories(dir).resolve(name)));
      }
    }
    PluginRegistrationWrapper wrapper = start(builder());
    assertThat(awaitSocket(wrapper)).isEqualTo(dir.resolve("p.sock"));
    assertThat(dir.toFile().list()).containsExactlyInAnyOrder("p.sock", "other.sock");
    // No host has come, perhaps because it is backing off from that path.
    asTimePasses(() -> socket(wrapper).filter(path -> path.toString().contains("~")).isPresent());
  }

  @Test
  void ofTwoInstancesOnlyTheNewerComesBackWhenDropped() throws IOException {
    PluginRegistrationWrapper older = start(builder());
    ManagedChannel toOlder = registerByHand(older);
    Path olderSocket = awaitSocket(older);
    Files.setLastModifiedTime(olderSocket, FileTime.from(Instant.now().minusSeconds(60)));
    PluginRegistrationWrapper newer = start(builder());
    Path newerSocket = awaitSocket(newer);
    ManagedChannel toNewer = registerByHand(newer);

    toOlder.shutdownNow();
    eventually().until(() -> older.health().problems().toString().contains("has disconnected"));
    for (int i = 0; i < 10; i++) {
      clock.advance(Duration.ofSeconds(1));
      assertThat(socket(older)).contains(olderSocket);
    }
    older.close();
    assertThat(newerSocket).exists();

    toNewer.shutdownNow(); // the Go agent deregisters by name
    asTimePasses(() -> !Files.exists(newerSocket) && socket(newer).isPresent());
  }

  @Test
  void registersAgainAfterEachRestartOfItsHost() {
    FakeKatalyst host = keep(FakeKatalyst.start(dir));
    PluginRegistrationWrapper wrapper = start(builder());
    for (int i = 0; i < 5; i++) {
      assertThat(host.reporter("p").report()).isEmpty();
      eventually().until(() -> wrapper.health().ready());
      host.stop();
      eventually().until(() -> !wrapper.health().ready());
      host.restart();
    }
  }

  @Test
  void retriesAFailingStartAndStopAndCountsThem() {
    plugin.failingStarts.set(2);
    PluginRegistrationWrapper wrapper = start(builder());
    eventually()
        .until(() ->
            wrapper
                .health()
                .problems()
                .toString()
                .contains("cannot start: no driver; next try in"));
    assertThat(dir).doesNotExist();
    // Small steps, or a stop that is slow to get a thread would time out and be repeated.
    Duration step = Duration.ofMillis(5);
    asTimePasses(step, () -> socket(wrapper).isPresent());
    assertThat(plugin.calls).containsExactly("start", "stop", "start", "stop", "start");
    assertThat(meters.counter("plugin_start_failed").count()).isEqualTo(2);

    plugin.calls.clear();
    plugin.failingStops.set(1);
    wrapper.restart();
    wrapper.restart();
    asTimePasses(step, () -> plugin.calls.contains("start"));
    assertThat(plugin.calls).containsExactly("stop", "stop", "start");
    assertThat(meters.counter("plugin_stop_failed").count()).isEqualTo(1);
  }

  @Test
  void closingEndsTheRetriesOfStartAndOfStop() {
    plugin.failingStarts.set(Integer.MAX_VALUE);
    plugin.failingStops.set(Integer.MAX_VALUE);
    PluginRegistrationWrapper wrapper = start(builder());
    eventually().until(() -> plugin.calls.contains("stop"));
    wrapper.close();
    List<String> calls = List.copyOf(plugin.calls);
    clock.advance(Duration.ofHours(1));
    assertThat(plugin.calls).isEqualTo(calls);
  }

  @Test
  void aSocketThatCannotBeServedFailsLivenessAndStillLetsThePluginStop() throws IOException {
    Path obstacle = Files.writeString(Files.createDirectory(dir).resolve("p.sock"), "precious");
    PluginRegistrationWrapper wrapper = start(builder());
    eventually().until(() -> !wrapper.health().live());
    assertThat(wrapper.health().problems().toString())
        .contains(obstacle + " is another kind of file");

    Files.move(obstacle, root.resolve("moved"));
    asTimePasses(() -> wrapper.health().live());
    Files.move(root.resolve("moved"), obstacle, java.nio.file.StandardCopyOption.ATOMIC_MOVE);
    wrapper.close();
    assertThat(obstacle).hasContent("precious");
    assertThat(plugin.calls).containsExactly("start", "stop");
  }

  @Test
  void openingAndClosingAtAnyMomentLeavesNothing() throws IOException {
    builder().build().close();
    Files.createDirectory(dir);
    for (int i = 0; i < 100; i++) {
      PluginRegistrationWrapper wrapper = start(builder());
      if (i % 10 == 0) {
        awaitSocket(wrapper);
      }
      for (int look = 0; look < i % 10; look++) {
        assertThat(wrapper.health().live()).isTrue();
      }
      wrapper.close();
      assertThat(dir).isEmptyDirectory();
    }
  }

  @Test
  void anotherKindOfTheSameNameIsNotTakenForANewerInstance() throws IOException {
    PluginRegistrationWrapper reporter = start(builder());
    ManagedChannel host = registerByHand(reporter);
    Path dropped = awaitSocket(reporter);
    Files.setLastModifiedTime(dropped, FileTime.from(Instant.now().minusSeconds(60)));
    awaitSocket(start(PluginRegistrationWrapper.builder((EvictionPlugin) plugin).pluginDir(dir)));
    host.shutdownNow();
    asTimePasses(() -> !Files.exists(dropped) && socket(reporter).isPresent());
  }

  @Test
  void stopFollowsAStartThatIsUnderWay() {
    CountDownLatch never = new CountDownLatch(1);
    CountDownLatch stopped = new CountDownLatch(1);
    List<String> calls = new CopyOnWriteArrayList<>();
    ReporterPlugin slow =
        new ReporterPlugin() {
          @Override
          public String name() {
            return "p";
          }

          @Override
          public void start(PluginContext context) throws InterruptedException {
            calls.add("start began");
            try {
              never.await();
            } finally {
              // Gives a stop that does not wait the time to overtake.
              var _ = stopped.await(200, TimeUnit.MILLISECONDS);
              calls.add("start ended");
            }
          }

          @Override
          public void stop() {
            calls.add("stop");
            stopped.countDown();
          }

          @Override
          public List<ReportContent> report() {
            return List.of();
          }
        };
    PluginRegistrationWrapper wrapper =
        start(PluginRegistrationWrapper.builder(slow).pluginDir(dir).scheduler(clock));
    eventually().until(() -> !calls.isEmpty());
    wrapper.close();
    assertThat(calls).containsExactly("start began", "start ended", "stop");
  }

  @Test
  void aPluginThatClosesItsOwnWrapperIsStoppedInGoodOrder() {
    CompletableFuture<PluginRegistrationWrapper> own = new CompletableFuture<>();
    CompletableFuture<Boolean> stoppedByThen = new CompletableFuture<>();
    AtomicBoolean stopped = new AtomicBoolean();
    CountDownLatch closed = new CountDownLatch(1);
    ReporterPlugin quitter =
        new ReporterPlugin() {
          @Override
          public String name() {
            return "p";
          }

          @Override
          public List<ReportContent> report() {
            own.join().close();
            stoppedByThen.complete(stopped.get());
            closed.countDown();
            return List.of();
          }

          @Override
          public void stop() throws InterruptedException {
            // Gives a close that does not wait the time to overtake.
            var _ = closed.await(200, TimeUnit.MILLISECONDS);
            stopped.set(true);
          }
        };
    PluginRegistrationWrapper wrapper =
        start(PluginRegistrationWrapper.builder(quitter).pluginDir(dir).scheduler(clock));
    awaitSocket(wrapper);
    own.complete(wrapper);
    assertThat(stoppedByThen.join()).isTrue();
    assertThat(dir).isEmptyDirectory();
  }

  @Test
  void saysOnceThatItIsWaitingForAHost() {
    ListAppender<ILoggingEvent> logged = new ListAppender<>();
    Logger logger = (Logger) LoggerFactory.getLogger("io.davit.skeleton");
    logger.setLevel(Level.INFO);
    logged.start();
    logger.addAppender(logged);
    keep(() -> {
      logger.detachAppender(logged);
      logger.setLevel(null);
    });
    PluginRegistrationWrapper wrapper = start(builder());
    awaitSocket(wrapper);
    for (int i = 0; i < 3; i++) {
      clock.advance(Duration.ofMinutes(1));
      assertThat(wrapper.health().ready()).isFalse();
    }
    assertThat(logged.list)
        .extracting(ILoggingEvent::toString)
        .containsExactly("[INFO] p is not registered yet: waiting for a host in " + dir);
  }
}
