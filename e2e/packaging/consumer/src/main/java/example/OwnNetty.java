package example;

import io.netty.channel.epoll.Epoll;

/** Runs the check in a process that has loaded a Netty of its own. */
public final class OwnNetty {
  public static void main(String[] args) throws Exception {
    System.out.println("the application's own epoll: " + Epoll.isAvailable());
    Check.main(args);
  }
}
