package io.davit.core.internal;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.AppenderBase;
import io.davit.core.internal.grpc.UnixServer;
import io.grpc.ManagedChannel;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import org.slf4j.LoggerFactory;

/** A directory and a runtime for each test, and the closing of what the test opened. */
public abstract class WithRuntime {
  @TempDir public Path dir;
  public ComponentRuntime runtime;
  private final Deque<AutoCloseable> opened = new ArrayDeque<>();

  @BeforeEach
  public void openRuntime() {
    Settings settings = new Settings();
    settings.pluginDirs.add(dir);
    runtime = keep(ComponentRuntime.standalone("test", settings));
  }

  @AfterEach
  public void closeAll() throws Exception {
    for (AutoCloseable closeable : opened) {
      closeable.close();
    }
  }

  public <T extends AutoCloseable> T keep(T closeable) {
    opened.push(closeable);
    return closeable;
  }

  public List<String> captureLog() {
    List<String> lines = new CopyOnWriteArrayList<>();
    AppenderBase<ILoggingEvent> appender =
        new AppenderBase<>() {
          @Override
          protected void append(ILoggingEvent event) {
            if (event.getLevel().isGreaterOrEqual(Level.INFO)) {
              lines.add(event.getFormattedMessage());
            }
          }
        };
    Logger logger = (Logger) LoggerFactory.getLogger("io.davit");
    Level before = logger.getLevel();
    logger.setLevel(Level.INFO);
    appender.start();
    logger.addAppender(appender);
    keep(() -> {
      logger.detachAppender(appender);
      logger.setLevel(before);
    });
    return lines;
  }

  public ManagedChannel dial(Path socket) {
    ManagedChannel channel = runtime.transport().dial(socket);
    opened.push(channel::shutdownNow);
    return channel;
  }

  public UnixServer serve(String file, RawPlugin plugin) throws IOException {
    return keep(UnixServer.open(runtime.transport(), dir.resolve(file), plugin.services()));
  }

  public static void leaveStaleSocket(Path path) throws IOException {
    try (ServerSocketChannel dead = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
      dead.bind(UnixDomainSocketAddress.of(path));
    }
  }

  public static ConditionFactory eventually() {
    return Awaitility.await().pollInterval(Duration.ofMillis(5)).atMost(Duration.ofSeconds(60));
  }
}
