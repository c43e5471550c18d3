package io.davit.eviction;

import static io.davit.eviction.WirePlugin.forced;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PluginStatus;
import io.grpc.Status;
import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class TokenTest extends Rig {
  private static final TokenCheck PASSWORDS = TokenCheck.basic(Map.of("ops", "pw", "guest", "pw"));
  private static final TokenCheck OPS_ONLY =
      new TokenCheck() {
        @Override
        public Optional<String> authenticate(String token) throws Exception {
          if (token.equals("poison")) {
            throw new IOException("cannot parse it");
          }
          return PASSWORDS.authenticate(token);
        }

        @Override
        public boolean mayEvict(String user) {
          return user.equals("ops");
        }
      };

  private final WirePlugin ops = plugin("ops", "Basic b3BzOnB3\n");
  private final WirePlugin guest = plugin("guest", "Basic Z3Vlc3Q6cHc=");
  private final WirePlugin wrong = plugin("wrong", "Basic b3BzOm5v");
  private final WirePlugin poison = plugin("poison", "poison");
  private final WirePlugin mute = plugin("mute", "");

  TokenTest() {
    mute.fails("GetToken", Status.UNIMPLEMENTED.asRuntimeException());
  }

  private static WirePlugin plugin(String name, String token) {
    WirePlugin plugin = new WirePlugin(name);
    plugin.token = token;
    return plugin;
  }

  @Test
  void aCheckAdmitsOnlyValidUsersWhoHaveThePermission() {
    guest.names(forced(put("web")));
    builder.tokenCheck(OPS_ONLY);
    start(ops, guest, wrong, poison, mute);

    assertThat(ops.verdict.getPluginRegistered()).isTrue();
    assertThat(guest.verdict.getError()).isEqualTo("no_permission: \"guest\" may not evict");
    assertThat(wrong.verdict.getError()).isEqualTo("authenticate_failed: its token is not valid");
    assertThat(poison.verdict.getError()).isEqualTo("authenticate_failed: the token check failed");
    assertThat(mute.verdict.getError()).isEqualTo("get_token_failed: UNIMPLEMENTED");
    assertThat(validations("strict", "true", "valid", "true", "user", "ops")).isOne();
    assertThat(validations("valid", "false", "user", "guest", "reason", "no_permission")).isOne();
    assertThat(round()).isEmpty();
  }

  @Test
  void withoutStrictnessFailuresAreOnlyCounted() {
    builder.tokenCheck(OPS_ONLY).strictAuthentication(false);
    start(wrong);

    assertThat(wrong.verdict.getPluginRegistered()).isTrue();
    assertThat(validations("strict", "false", "reason", "authenticate_failed")).isOne();
  }

  @Test
  void byDefaultAnyTokenOrNoneWillDoAndIsAskedForOnce() {
    start(wrong, mute);
    round();
    round();

    assertThat(manager.plugins()).hasSize(2).allMatch(PluginStatus::registered);
    assertThat(wrong.requests(io.davit.proto.eviction.Empty.class)).hasSize(1);
  }

  private double validations(String... tags) {
    return meters.get("eviction_plugin_validate").tags(tags).counter().count();
  }
}
