/**
 * The API-server client. Components make their own, so begin with {@link io.davit.kube.KubeClients}
 * only to share one with your application or to point it elsewhere. {@link
 * io.davit.kube.PodWatcher} gives a plugin in a process of its own the node's pods.
 */
@NullMarked
package io.davit.kube;

import org.jspecify.annotations.NullMarked;
