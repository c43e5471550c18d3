package io.davit.core.internal.discovery;

import io.davit.core.internal.concurrent.EventLoop;
import io.grpc.Channel;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * A host's link to one instance of a plugin. It is used once: after it is closed, whoever made it
 * makes another if the plugin is still there. Confined to the loop, except for the accessors.
 */
public final class PluginConnection {
  private final String name;
  private final Optional<Path> socket;
  private final Instant since;
  private final ManagedChannel channel;
  private final List<Consumer<String>> observers = new ArrayList<>();
  private volatile boolean closed;

  /**
   * Takes over the channel.
   *
   * @param socket empty for a plugin in this process
   * @param since when the instance appeared; of two with one name, the later gets the calls
   */
  public PluginConnection(
      String name, Optional<Path> socket, Instant since, ManagedChannel channel) {
    this.name = name;
    this.socket = socket;
    this.since = since;
    this.channel = channel;
  }

  public String name() {
    return name;
  }

  public Optional<Path> socket() {
    return socket;
  }

  Instant since() {
    return since;
  }

  public Channel channel() {
    return channel;
  }

  public boolean isClosed() {
    return closed;
  }

  /** Tells the observer the reason, when the connection is closed. */
  public void onClose(Consumer<String> observer) {
    observers.add(observer);
  }

  /** Ends the link and its calls. A host does this when the plugin's stream breaks. */
  public void close(String reason) {
    if (!closed) {
      closed = true;
      List.copyOf(observers).forEach(observer -> observer.accept(reason));
      channel.shutdownNow();
    }
  }

  /** Closes the link as soon as its transport is lost, which is how a killed plugin is noticed. */
  void closeWhenLost(EventLoop loop) {
    ConnectivityState state = channel.getState(true);
    if (state == ConnectivityState.READY) {
      channel.notifyWhenStateChanged(
          state, () -> loop.execute(() -> close("the connection was lost")));
    } else if (state == ConnectivityState.IDLE || state == ConnectivityState.CONNECTING) {
      channel.notifyWhenStateChanged(state, () -> loop.execute(() -> closeWhenLost(loop)));
    } else {
      close("the connection was lost");
    }
  }
}
