/** Not API. Single requests and their wire formats. */
@NullMarked
package io.davit.kube.internal.http;

import org.jspecify.annotations.NullMarked;
