/** Not API. */
@NullMarked
package io.davit.kube.internal.client;

import org.jspecify.annotations.NullMarked;
