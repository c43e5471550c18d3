/** Not API. Lists and watches that heal. */
@NullMarked
package io.davit.kube.internal.watch;

import org.jspecify.annotations.NullMarked;
