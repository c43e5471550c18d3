package io.davit.deviceplugin.internal.release;

import com.google.common.io.ByteArrayDataOutput;
import com.google.common.io.ByteStreams;
import io.davit.skeleton.DeviceHolder;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * Devices that the kubelet has listed for one container, and that are not released yet.
 *
 * @param token tells it from a later pod with the same name and devices
 * @param kubelet the run of the kubelet that last listed it
 */
public record Holding(long token, DeviceHolder holder, List<String> deviceIds, String kubelet) {
  /** The version of the checkpoint's format. */
  static final int VERSION = 1;

  Holding listedBy(String kubelet) {
    return new Holding(token, holder, deviceIds, kubelet);
  }

  public static byte[] encode(List<Holding> holdings) {
    ByteArrayDataOutput out = ByteStreams.newDataOutput();
    for (Holding holding : holdings) {
      out.writeLong(holding.token);
      out.writeUTF(holding.holder.namespace());
      out.writeUTF(holding.holder.pod());
      out.writeUTF(holding.holder.container());
      out.writeInt(holding.deviceIds.size());
      holding.deviceIds.forEach(out::writeUTF);
      out.writeUTF(holding.kubelet);
    }
    return out.toByteArray();
  }

  public static List<Holding> decode(byte[] bytes) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
    List<Holding> holdings = new ArrayList<>();
    while (in.available() > 0) {
      long token = in.readLong();
      DeviceHolder holder = new DeviceHolder(in.readUTF(), in.readUTF(), in.readUTF());
      List<String> ids = new ArrayList<>();
      for (int left = in.readInt(); left > 0; left--) {
        ids.add(in.readUTF());
      }
      holdings.add(new Holding(token, holder, List.copyOf(ids), in.readUTF()));
    }
    return holdings;
  }
}
