package io.davit.core.internal.status;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.core.internal.text.Errors;
import io.grpc.netty.shaded.io.netty.bootstrap.ServerBootstrap;
import io.grpc.netty.shaded.io.netty.buffer.Unpooled;
import io.grpc.netty.shaded.io.netty.channel.Channel;
import io.grpc.netty.shaded.io.netty.channel.ChannelFuture;
import io.grpc.netty.shaded.io.netty.channel.ChannelFutureListener;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandlerContext;
import io.grpc.netty.shaded.io.netty.channel.ChannelInitializer;
import io.grpc.netty.shaded.io.netty.channel.ChannelOption;
import io.grpc.netty.shaded.io.netty.channel.SimpleChannelInboundHandler;
import io.grpc.netty.shaded.io.netty.channel.socket.ChannelInputShutdownEvent;
import io.grpc.netty.shaded.io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.grpc.netty.shaded.io.netty.handler.codec.http.FullHttpResponse;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpMethod;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpObject;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpRequest;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpResponseStatus;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpServerCodec;
import io.grpc.netty.shaded.io.netty.handler.codec.http.HttpVersion;
import io.grpc.netty.shaded.io.netty.handler.codec.http.QueryStringDecoder;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/**
 * A read-only HTTP server on the agent's I/O thread, with one request to a connection. A client
 * that stalls holds no thread, and loses its connection to the deadline or to newer clients.
 */
@SuppressWarnings("FutureReturnValueIgnored") // nothing more can be done for such a connection
public final class StatusServer implements AutoCloseable {
  static final int MAX_CONNECTIONS = 128;
  private static final int DEADLINE_SECONDS = 10;

  /** Answers a request, and does not block. */
  public interface Routes {
    CompletableFuture<Reply> reply(String path, Map<String, String> query, boolean fromLoopback);
  }

  private final Routes routes;
  // Oldest first, and confined to the I/O thread.
  private final Set<Channel> connections = new LinkedHashSet<>();
  private final Channel listener;

  /** Blocks until it listens. The bootstrap has one thread, and its type of channel. */
  public StatusServer(ServerBootstrap bootstrap, InetSocketAddress address, Routes routes)
      throws IOException {
    this.routes = routes;
    ChannelFuture bound =
        bootstrap
            .childOption(ChannelOption.ALLOW_HALF_CLOSURE, true)
            .childHandler(
                new ChannelInitializer<Channel>() {
                  @Override
                  protected void initChannel(Channel channel) {
                    accepted(channel);
                  }
                })
            .bind(address)
            .awaitUninterruptibly();
    if (!bound.isSuccess()) {
      throw new IOException(
          "cannot serve HTTP on " + address + ": " + Errors.describe(bound.cause()), bound.cause());
    }
    listener = bound.channel();
  }

  public InetSocketAddress address() {
    return (InetSocketAddress) listener.localAddress();
  }

  private void accepted(Channel channel) {
    if (connections.size() >= MAX_CONNECTIONS) {
      connections.iterator().next().close();
    }
    connections.add(channel);
    Runnable drop = channel::close;
    Future<?> deadline = channel.eventLoop().schedule(drop, DEADLINE_SECONDS, TimeUnit.SECONDS);
    channel
        .closeFuture()
        .addListener(closed -> {
          connections.remove(channel);
          deadline.cancel(false);
        });
    channel.pipeline().addLast(new HttpServerCodec(), new Exchange());
  }

  private CompletableFuture<Reply> reply(HttpRequest request, boolean fromLoopback) {
    if (request.decoderResult().isFailure()) {
      return Reply.now(400, "the request is malformed or too long");
    }
    if (!request.method().equals(HttpMethod.GET) && !request.method().equals(HttpMethod.HEAD)) {
      return Reply.now(405, "only GET and HEAD are served");
    }
    try {
      QueryStringDecoder target = new QueryStringDecoder(URI.create(request.uri()));
      Map<String, String> query = new LinkedHashMap<>();
      for (var parameter : target.parameters().entrySet()) {
        if (parameter.getValue().size() > 1) {
          return Reply.now(400, "parameter " + Errors.quote(parameter.getKey()) + " is repeated");
        }
        query.put(parameter.getKey(), parameter.getValue().get(0));
      }
      String path = target.path().replaceFirst("/$", "");
      return routes.reply(path, Collections.unmodifiableMap(query), fromLoopback);
    } catch (IllegalArgumentException e) {
      return Reply.now(400, Errors.describe(e));
    }
  }

  /** The codec leaves out the body of an answer to HEAD. */
  private static void send(Channel channel, Reply reply) {
    FullHttpResponse response =
        new DefaultFullHttpResponse(
            HttpVersion.HTTP_1_1,
            HttpResponseStatus.valueOf(reply.code()),
            Unpooled.wrappedBuffer(reply.body().getBytes(UTF_8)));
    response
        .headers()
        .set("Content-Type", reply.type())
        .set("X-Content-Type-Options", "nosniff")
        .set("Connection", "close")
        .setInt("Content-Length", response.content().readableBytes());
    channel.writeAndFlush(response).addListener(ChannelFutureListener.CLOSE);
  }

  @Override
  public void close() {
    listener
        .eventLoop()
        .submit(() -> {
          listener.close();
          List.copyOf(connections).forEach(Channel::close);
        })
        .awaitUninterruptibly(2, TimeUnit.SECONDS);
  }

  private final class Exchange extends SimpleChannelInboundHandler<HttpObject> {
    private boolean asked;

    @Override
    protected void channelRead0(ChannelHandlerContext context, HttpObject message) {
      if (!(message instanceof HttpRequest request)) {
        return;
      }
      Channel channel = context.channel();
      if (asked) {
        // The codec remembers something of each request, so a flood of them is left unread.
        channel.config().setAutoRead(false);
        return;
      }
      asked = true;
      boolean fromLoopback =
          channel.remoteAddress() instanceof InetSocketAddress client
              && client.getAddress().isLoopbackAddress();
      reply(request, fromLoopback)
          .exceptionally(
              error -> Reply.text(500, fromLoopback ? Errors.describe(error) : "failing"))
          .thenAccept(reply -> {
            if (channel.isActive()) {
              send(channel, reply);
            }
          });
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
      if (event instanceof ChannelInputShutdownEvent && !asked) {
        context.close();
      }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      context.close();
    }
  }
}
