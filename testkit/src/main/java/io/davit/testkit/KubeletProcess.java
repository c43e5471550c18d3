package io.davit.testkit;

import com.google.common.util.concurrent.MoreExecutors;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.grpc.UnixServer;
import io.grpc.BindableService;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The threads, sockets and connections of one run of the kubelet, which a kill ends at once. */
final class KubeletProcess {
  /** Blocking code, written as the kubelet's goroutines are. */
  interface Task {
    void run() throws InterruptedException, IOException;
  }

  private static final Logger log = LoggerFactory.getLogger(KubeletProcess.class);
  private static final Duration DIAL_TIMEOUT = Duration.ofSeconds(10);

  private final ComponentRuntime runtime;
  private final Faults faults;
  private final ExecutorService threads =
      Executors.newCachedThreadPool(
          new ThreadFactoryBuilder().setDaemon(true).setNameFormat("davit-kubelet-%d").build());
  private final List<Closeable> resources = new ArrayList<>();
  private final List<RegistrationAttempt> attempts = new ArrayList<>();

  KubeletProcess(ComponentRuntime runtime, Faults faults) {
    this.runtime = runtime;
    this.faults = faults;
  }

  Faults faults() {
    return faults;
  }

  boolean is134() {
    return faults.version() == KubeletVersion.V1_34;
  }

  long nanoTime() {
    return runtime.loop().nanoTime();
  }

  synchronized void spawn(Task task) {
    if (threads.isShutdown()) {
      return;
    }
    threads.execute(() -> {
      try {
        task.run();
      } catch (InterruptedException | IOException | RuntimeException e) {
        if (!threads.isShutdown()) {
          log.error("the fake kubelet failed", e);
        }
      }
    });
  }

  void schedule(Duration delay, Task task) {
    closeOnKill(runtime.loop().schedule(delay, () -> spawn(task))::cancel);
  }

  void serve(Path socket, BindableService service) throws IOException {
    closeOnKill(
        UnixServer.open(runtime.transport(), socket, List.of(service.bindService()))::abort);
  }

  /** A channel with grpc-go's message limit, not yet connected. */
  ManagedChannel open(Path socket) {
    ManagedChannel channel;
    try {
      channel = runtime.transport().dial(socket, Transport.GO_MAX_MESSAGE_BYTES);
    } catch (IllegalArgumentException tooLong) {
      throw new KubeletException(String.valueOf(tooLong.getMessage()), tooLong);
    }
    closeOnKill(channel::shutdownNow);
    return channel;
  }

  /** Blocks until the socket answers, trying a missing or refusing one for ten seconds. */
  ManagedChannel dial(Path socket, String errorPrefix) throws InterruptedException {
    ManagedChannel channel = open(socket);
    long deadline = System.nanoTime() + DIAL_TIMEOUT.toNanos();
    while (true) {
      ConnectivityState state = channel.getState(true);
      if (state == ConnectivityState.READY) {
        return channel;
      }
      if (!awaitChange(channel, state, deadline - System.nanoTime())) {
        channel.shutdownNow();
        throw new KubeletException(errorPrefix + "context deadline exceeded");
      }
    }
  }

  static boolean awaitChange(ManagedChannel channel, ConnectivityState from, long nanos)
      throws InterruptedException {
    CountDownLatch changed = new CountDownLatch(1);
    channel.notifyWhenStateChanged(from, changed::countDown);
    return changed.await(nanos, TimeUnit.NANOSECONDS);
  }

  synchronized void record(RegistrationAttempt attempt) {
    if (!threads.isShutdown()) {
      attempts.add(attempt);
    }
  }

  synchronized List<RegistrationAttempt> attempts() {
    return List.copyOf(attempts);
  }

  synchronized void closeOnKill(Closeable resource) {
    resources.add(resource);
  }

  /** Leaves the socket files behind, with nobody listening. */
  void kill() {
    synchronized (this) {
      threads.shutdownNow();
    }
    MoreExecutors.shutdownAndAwaitTermination(threads, Duration.ofMinutes(1));
    List<Closeable> open;
    synchronized (this) {
      open = List.copyOf(resources);
      resources.clear();
    }
    try {
      for (Closeable resource : open) {
        resource.close();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
