package io.davit.skeleton;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.skeleton.internal.Hooks;
import java.lang.reflect.Proxy;
import java.util.Set;
import org.junit.jupiter.api.Test;

class HooksTest {
  interface WithToken extends EvictionPlugin {
    @Override
    default String token() {
      return "secret";
    }
  }

  static class Base implements WithToken {
    @Override
    public String name() {
      return "base";
    }

    @Override
    public void stop() {}
  }

  static class Ranking extends Base {
    @Override
    public TopPods topEvictionPods(TopPodsRequest request) {
      return TopPods.of(request.activePods());
    }
  }

  @Test
  void findsHooksInClassesTheirParentsAndInterfaces() {
    assertThat(Hooks.of(new Ranking())).containsExactlyInAnyOrder("token", "topEvictionPods");
  }

  @Test
  void aProxyHasTheHooksOfItsTarget() {
    var target = new Base();
    var proxy =
        (EvictionPlugin)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {EvictionPlugin.class},
                (self, method, arguments) -> method.invoke(target, arguments));

    assertThat(Hooks.of(proxy)).containsExactly("token");
  }

  @Test
  void declaredHooksReplaceTheOverriddenOnes() {
    assertThat(Hooks.of(declaring("evictPods"))).containsExactly("evictPods");
  }

  @Test
  void refusesAMisspeltHook() {
    assertThatThrownBy(() -> Hooks.of(declaring("evictPod")))
        .hasMessageContainingAll("hooks() of base", "\"evictPod\"", "evictPods");
  }

  private static EvictionPlugin declaring(String hook) {
    return new Ranking() {
      @Override
      public Set<String> hooks() {
        return Set.of(hook);
      }
    };
  }
}
