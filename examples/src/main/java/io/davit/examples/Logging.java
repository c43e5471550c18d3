package io.davit.examples;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.IThrowableProxy;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.AppenderBase;
import ch.qos.logback.core.spi.ContextAwareBase;
import java.time.Instant;
import org.slf4j.bridge.SLF4JBridgeHandler;

/**
 * Sends logs to standard error, from the level in {@code DAVIT_LOG_LEVEL} (default {@code info}).
 * Logback finds this class as a service. Being code, it spares each start an XML parser and
 * Logback's pattern language.
 */
public final class Logging extends ContextAwareBase implements Configurator {
  @Override
  public ExecutionStatus configure(LoggerContext context) {
    AppenderBase<ILoggingEvent> standardError =
        new AppenderBase<>() {
          @Override
          protected void append(ILoggingEvent event) {
            System.err.print(format(event));
          }
        };
    standardError.setContext(context);
    standardError.start();
    Logger root = context.getLogger(Logger.ROOT_LOGGER_NAME);
    root.setLevel(Level.toLevel(System.getenv("DAVIT_LOG_LEVEL"), Level.INFO));
    root.addAppender(standardError);
    // Below this level gRPC logs every frame.
    context.getLogger("io.grpc").setLevel(root.isInfoEnabled() ? Level.INFO : root.getLevel());
    return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
  }

  /** gRPC logs through java.util.logging. */
  static void routeJavaUtilLogging() {
    SLF4JBridgeHandler.removeHandlersForRootLogger();
    SLF4JBridgeHandler.install();
  }

  static String format(ILoggingEvent event) {
    String logger = event.getLoggerName();
    StringBuilder text =
        new StringBuilder()
            .append(Instant.ofEpochMilli(event.getTimeStamp()))
            .append(' ')
            .append(event.getLevel())
            .append(' ')
            .append(logger, logger.lastIndexOf('.') + 1, logger.length())
            .append(": ")
            .append(oneLine(String.valueOf(event.getFormattedMessage())))
            .append('\n');
    IThrowableProxy thrown = event.getThrowableProxy();
    if (thrown != null) {
      ThrowableProxyUtil.asString(thrown)
          .lines()
          .forEach(
              line -> text.append("  ").append(oneLine(line.replace("\t", "  "))).append('\n'));
    }
    return text.toString();
  }

  /** Escapes control characters, so that text from a plugin or pod cannot pose as another line. */
  static String oneLine(String text) {
    StringBuilder line = new StringBuilder(text.length());
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      if (Character.isISOControl(c)) {
        line.append("\\x%02x".formatted((int) c));
      } else {
        line.append(c);
      }
    }
    return line.toString();
  }
}
