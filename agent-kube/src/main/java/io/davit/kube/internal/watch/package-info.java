/** Not API. */
@NullMarked
package io.davit.kube.internal.watch;

import org.jspecify.annotations.NullMarked;
