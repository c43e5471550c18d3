package io.davit.core.internal.grpc;

import io.grpc.InsecureChannelCredentials;
import io.grpc.LoadBalancerRegistry;
import io.grpc.ManagedChannel;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.netty.shaded.io.netty.bootstrap.Bootstrap;
import io.grpc.netty.shaded.io.netty.bootstrap.ServerBootstrap;
import io.grpc.netty.shaded.io.netty.buffer.ByteBufAllocator;
import io.grpc.netty.shaded.io.netty.buffer.PooledByteBufAllocator;
import io.grpc.netty.shaded.io.netty.channel.Channel;
import io.grpc.netty.shaded.io.netty.channel.ChannelFactory;
import io.grpc.netty.shaded.io.netty.channel.ChannelFuture;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandler;
import io.grpc.netty.shaded.io.netty.channel.ChannelOption;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.MultiThreadIoEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.ServerChannel;
import io.grpc.netty.shaded.io.netty.channel.WriteBufferWaterMark;
import io.grpc.netty.shaded.io.netty.channel.epoll.Epoll;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollIoHandler;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollServerSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.nio.NioIoHandler;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioServerDomainSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioServerSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.unix.DomainSocketAddress;
import io.grpc.netty.shaded.io.netty.util.concurrent.FastThreadLocalThread;
import java.net.SocketAddress;
import java.net.UnixDomainSocketAddress;
import java.nio.file.Path;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Plaintext gRPC over Unix sockets on one I/O thread: epoll where it loads, and otherwise NIO. */
public final class Transport implements AutoCloseable {
  /** The largest message that our servers and clients take. */
  public static final int MAX_MESSAGE_BYTES = 64 << 20;

  /** The largest message that the kubelet and Katalyst's Go programs take. */
  public static final int GO_MAX_MESSAGE_BYTES = 4 << 20;

  private static final Logger log = LoggerFactory.getLogger(Transport.class);
  // A fixed window also turns off the pings with which gRPC would measure the link on each call.
  private static final int WINDOW_BYTES = 4 << 20;
  // A large message leaves in one write, not in steps of 64 KiB that each wait for the reader.
  private static final int SEND_BYTES = 1 << 20;
  private static final WriteBufferWaterMark WATER_MARK =
      new WriteBufferWaterMark(SEND_BYTES / 2, SEND_BYTES);
  private static final boolean EPOLL = epollLoads();

  // One arena of 1 MiB chunks, where Netty's default has two arenas per CPU. The I/O thread
  // keeps 16 small buffers of each size at hand.
  private static final ByteBufAllocator ALLOCATOR =
      new PooledByteBufAllocator(true, 1, 1, 8192, 7, 16, 0, false);

  private final EventLoopGroup group;

  public Transport(ThreadFactory threads) {
    if (LoadBalancerRegistry.getDefaultRegistry().getProvider("pick_first") == null) {
      throw new IllegalStateException(
          "gRPC's policy pick_first is missing; when building one jar, merge the files in META-INF/services, as Maven Shade's ServicesResourceTransformer does");
    }
    group =
        new MultiThreadIoEventLoopGroup(
            1, recycling(threads), EPOLL ? EpollIoHandler.newFactory() : NioIoHandler.newFactory());
  }

  /** Netty reuses its buffer and queue objects only on threads of its own class. */
  private static ThreadFactory recycling(ThreadFactory threads) {
    return task -> {
      Thread model = threads.newThread(task);
      Thread thread = new FastThreadLocalThread(task, model.getName());
      thread.setDaemon(model.isDaemon());
      thread.setUncaughtExceptionHandler(model.getUncaughtExceptionHandler());
      return thread;
    };
  }

  /** Initialises the classes that take longest, and starts nothing. */
  public static NettyServerBuilder load() {
    return NettyServerBuilder.forAddress(UnixDomainSocketAddress.of(""));
  }

  private static boolean epollLoads() {
    boolean loads = NettyProperties.probeSafely(Epoll::isAvailable);
    if (!loads) {
      log.debug("using NIO sockets, since epoll does not load", Epoll.unavailabilityCause());
    }
    return loads;
  }

  /** The I/O thread as a timer for gRPC, which would otherwise start one more. */
  public ScheduledExecutorService timers() {
    return group;
  }

  /** A channel that connects on first use and never idles. The caller shuts it down. */
  public ManagedChannel dial(Path socket) {
    return dial(socket, MAX_MESSAGE_BYTES);
  }

  public ManagedChannel dial(Path socket, int maxMessageBytes) {
    SocketAddress address = address(socket);
    return NettyChannelBuilder.forAddress(address, InsecureChannelCredentials.create())
        .channelFactory(this::newChannel, address.getClass())
        .eventLoopGroup(group)
        .withOption(ChannelOption.SO_KEEPALIVE, null)
        .withOption(ChannelOption.SO_SNDBUF, SEND_BYTES)
        .withOption(ChannelOption.WRITE_BUFFER_WATER_MARK, WATER_MARK)
        .withOption(ChannelOption.ALLOCATOR, ALLOCATOR)
        .overrideAuthority("localhost")
        .directExecutor()
        .disableRetry()
        .idleTimeout(365, TimeUnit.DAYS)
        .flowControlWindow(WINDOW_BYTES)
        .maxInboundMessageSize(maxMessageBytes)
        .build();
  }

  /** A bare connection, for a protocol other than gRPC. The handler runs on the I/O thread. */
  public ChannelFuture connect(Path socket, ChannelHandler handler) {
    ChannelFactory<Channel> factory = this::newChannel;
    return new Bootstrap()
        .group(group)
        .channelFactory(factory)
        .option(ChannelOption.ALLOCATOR, ALLOCATOR)
        .handler(handler)
        .connect(address(socket));
  }

  /** The makings of a TCP server on the I/O thread. */
  public ServerBootstrap tcpServer() {
    ChannelFactory<ServerChannel> factory =
        () -> EPOLL ? new EpollServerSocketChannel() : new NioServerSocketChannel();
    return new ServerBootstrap()
        .group(group)
        .channelFactory(factory)
        .option(ChannelOption.ALLOCATOR, ALLOCATOR)
        .childOption(ChannelOption.ALLOCATOR, ALLOCATOR);
  }

  private Channel newChannel() {
    return EPOLL ? new EpollDomainSocketChannel() : new NioDomainSocketChannel();
  }

  ServerChannel newListener() {
    return EPOLL ? new EpollServerDomainSocketChannel() : new NioServerDomainSocketChannel();
  }

  NettyServerBuilder server(Path socket, ServerChannel listener) {
    return NettyServerBuilder.forAddress(address(socket))
        .channelFactory(() -> listener)
        .bossEventLoopGroup(group)
        .workerEventLoopGroup(group)
        .withChildOption(ChannelOption.SO_KEEPALIVE, null)
        .withChildOption(ChannelOption.SO_SNDBUF, SEND_BYTES)
        .withChildOption(ChannelOption.WRITE_BUFFER_WATER_MARK, WATER_MARK)
        .withOption(ChannelOption.ALLOCATOR, ALLOCATOR)
        .withChildOption(ChannelOption.ALLOCATOR, ALLOCATOR)
        .directExecutor()
        .permitKeepAliveTime(0, TimeUnit.SECONDS)
        .permitKeepAliveWithoutCalls(true)
        .flowControlWindow(WINDOW_BYTES)
        .maxInboundMessageSize(MAX_MESSAGE_BYTES);
  }

  private SocketAddress address(Path socket) {
    Sockets.checkLength(socket);
    return EPOLL ? new DomainSocketAddress(socket.toString()) : UnixDomainSocketAddress.of(socket);
  }

  @Override
  public void close() {
    group.shutdownGracefully(0, 1, TimeUnit.SECONDS).awaitUninterruptibly(3, TimeUnit.SECONDS);
  }
}
