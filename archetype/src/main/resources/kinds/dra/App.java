import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.skeleton.CdiEdits;
import java.util.List;
import java.util.stream.Stream;

/** Offers two devices, and tells a container in {@code $DEVICE} which it has. */
final class App implements DraDriver {
  static DraDriverManager.Builder builder() {
    return DraDriverManager.builder().add(new App());
  }

  /** Also stands in values.yaml. */
  @Override
  public String name() {
    return "dra.example.com";
  }

  @Override
  public List<DraDevice> devices() {
    return Stream.of(0, 1).map(i -> DraDevice.of("dev-" + i).withAttribute("index", i)).toList();
  }

  @Override
  public Preparation prepare(DraClaim claim) {
    return Preparation.of(claim, device -> CdiEdits.none().withEnv("DEVICE", device.name()));
  }

  @Override
  public void unprepare(HeldClaim claim) {} // Reset claim.devices() here.
}