package io.davit.testkit;

import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolutionException;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * Gives each JUnit 5 test a {@link Sandbox}, and closes it afterwards, which fails a test that has
 * left a thread or socket behind. Test, {@code @BeforeEach} and {@code @AfterEach} methods may take
 * the sandbox, or its {@link FakeKubelet}, {@link FakeKatalyst}, {@link FakeApiServer} or {@link
 * FakeClock}, as parameters.
 */
public final class DavitExtension
    implements BeforeEachCallback, AfterEachCallback, ParameterResolver {
  private static final Namespace NAMESPACE = Namespace.create(DavitExtension.class);
  private static final Map<Class<?>, Function<Sandbox, Object>> PARAMETERS =
      Map.of(
          Sandbox.class,
          sandbox -> sandbox,
          FakeClock.class,
          Sandbox::clock,
          FakeKubelet.class,
          Sandbox::kubelet,
          FakeKatalyst.class,
          Sandbox::katalyst,
          FakeApiServer.class,
          Sandbox::apiServer);

  @Override
  public void beforeEach(ExtensionContext context) {
    context.getStore(NAMESPACE).put(Sandbox.class, new Sandbox());
  }

  @Override
  public void afterEach(ExtensionContext context) {
    Sandbox sandbox = context.getStore(NAMESPACE).remove(Sandbox.class, Sandbox.class);
    if (sandbox != null) {
      sandbox.close();
    }
  }

  @Override
  public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
    return PARAMETERS.containsKey(parameter.getParameter().getType());
  }

  @Override
  public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
    Class<?> type = parameter.getParameter().getType();
    Sandbox sandbox = context.getStore(NAMESPACE).get(Sandbox.class, Sandbox.class);
    if (sandbox == null) {
      throw new ParameterResolutionException(
          type.getSimpleName() + " lasts for one test; ask for it in a test or @BeforeEach method");
    }
    return Objects.requireNonNull(PARAMETERS.get(type)).apply(sandbox);
  }
}
