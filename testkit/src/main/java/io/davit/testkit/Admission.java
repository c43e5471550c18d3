package io.davit.testkit;

import io.davit.proto.deviceplugin.ContainerAllocateResponse;
import java.util.List;

/**
 * What a container got of one resource.
 *
 * @param deviceIds the devices that the kubelet chose
 * @param response the plugin's answer to {@code Allocate}
 */
public record Admission(List<String> deviceIds, ContainerAllocateResponse response) {}
