package io.davit.deviceplugin.internal.host;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** Members that go into a container together. Their matches are paired up into devices. */
public record Group(List<Member> members, int shares) {
  private static final Pattern NUMBER = Pattern.compile("[0-9]+");

  /** One entry for each device: what it has of each member. */
  List<Map<Member, List<Match>>> pair(Function<Member, List<Match>> found) {
    List<Member> present = members.stream().filter(one -> !found.apply(one).isEmpty()).toList();
    if (present.isEmpty()
        || members.stream().anyMatch(one -> !one.optional && !present.contains(one))) {
      return List.of();
    }
    List<Member> deciding =
        present.stream().filter(one -> !one.all && (!one.optional || !isAnchored())).toList();
    int count = deciding.stream().mapToInt(one -> found.apply(one).size()).max().orElse(1);
    for (Member member : deciding) {
      count = (int) Math.min(count, (long) found.apply(member).size() * member.uses);
    }
    int rows = count;
    List<Match> leaders =
        deciding.stream()
            .map(found)
            .filter(matches -> matches.size() >= rows)
            .min(Comparator.comparingInt(List::size))
            .map(matches -> matches.subList(0, rows))
            .orElse(List.of());
    List<Map<Member, List<Match>>> devices = new ArrayList<>();
    for (int i = 0; i < rows; i++) {
      devices.add(new LinkedHashMap<>());
    }
    for (Member member : present) {
      List<Match> matches = found.apply(member);
      Map<Integer, Match> partners = member.all ? Map.of() : partners(leaders, member, matches);
      partners.forEach((row, match) -> devices.get(row).put(member, List.of(match)));
      if (member.all) {
        devices.forEach(device -> device.put(member, matches));
      }
    }
    devices.removeIf(
        device -> members.stream().anyMatch(one -> !one.optional && !device.containsKey(one)));
    return List.copyOf(devices);
  }

  /**
   * By hardware, as card1 and renderD128; else by number, as controlC1 and pcmC1D0c; else in order.
   */
  private static Map<Integer, Match> partners(
      List<Match> leaders, Member member, List<Match> matches) {
    if (matches.size() >= leaders.size() && matches.subList(0, leaders.size()).equals(leaders)) {
      return inOrder(leaders.size(), member, matches);
    }
    Map<Integer, Match> partners = byKey(leaders, member, matches, Match::hardware);
    if (partners.isEmpty()) {
      partners = byKey(leaders, member, matches, Group::number);
      if (partners.size() < (member.optional ? 1 : leaders.size())) {
        return inOrder(leaders.size(), member, matches);
      }
    }
    return partners;
  }

  private static Map<Integer, Match> byKey(
      List<Match> leaders, Member member, List<Match> matches, Function<Match, Optional<?>> key) {
    Map<Object, List<Match>> candidates = new HashMap<>();
    for (Match match : matches) {
      key.apply(match)
          .ifPresent(its -> candidates.computeIfAbsent(its, _ -> new ArrayList<>()).add(match));
    }
    Multiset<Object> used = HashMultiset.create();
    Map<Integer, Match> partners = new HashMap<>();
    for (int row = 0; row < leaders.size(); row++) {
      Object wanted = key.apply(leaders.get(row)).orElse(null);
      List<Match> fitting = candidates.getOrDefault(wanted, List.of());
      if (wanted != null && used.count(wanted) < (long) fitting.size() * member.uses) {
        partners.put(row, fitting.get(used.add(wanted, 1) % fitting.size()));
      }
    }
    return partners;
  }

  private static Map<Integer, Match> inOrder(int rows, Member member, List<Match> matches) {
    Map<Integer, Match> partners = new HashMap<>();
    for (int row = 0; row < rows && row < (long) matches.size() * member.uses; row++) {
      partners.put(row, matches.get(row % matches.size()));
    }
    return partners;
  }

  private static Optional<String> number(Match match) {
    String name = String.valueOf(match.paths().getFirst().getFileName());
    return NUMBER.matcher(name).results().findFirst().map(MatchResult::group);
  }

  /** Whether every device has one match of some member, which can then name it. */
  private boolean isAnchored() {
    return members.stream().anyMatch(member -> !member.optional && !member.all);
  }

  /** Leaves out what may come and go while a pod holds the device. */
  String nameOf(Map<Member, List<Match>> device) {
    List<String> parts = new ArrayList<>();
    for (Member member : members) {
      boolean fixed = !member.all && (!member.optional || (!isAnchored() && !member.isLiteral()));
      if (fixed || member.usb != null) {
        device.getOrDefault(member, List.of()).forEach(match -> parts.add(match.name()));
      } else if (!isAnchored()) {
        parts.add(member.toString());
      }
    }
    return String.join("+", parts);
  }
}
