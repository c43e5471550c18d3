/** Not API. */
@NullMarked
package io.davit.kube.internal.http;

import org.jspecify.annotations.NullMarked;
