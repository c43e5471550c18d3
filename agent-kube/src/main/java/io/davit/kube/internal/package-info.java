/**
 * What Davit's modules share to reach the API server; not API. Begin with {@link
 * io.davit.kube.internal.KubeApi}, then {@link io.davit.kube.internal.watch.Watch} and {@link
 * io.davit.kube.internal.NodePods}.
 */
@NullMarked
package io.davit.kube.internal;

import org.jspecify.annotations.NullMarked;
