#include "views/imgui/imgui_timeline.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace weft {
namespace {

using TextField = std::array<char, 512>;

TextField fieldWith(const std::string& text) {
  TextField field{};
  text.copy(field.data(), field.size() - 1);
  return field;
}

void groupingChoice(TimelineBrowser& browser, const RankTree& tree) {
  constexpr std::array kNames{"No groups", "By node", "By stage", "By replica"};
  ImGui::SetNextItemWidth(ImGui::GetFontSize() * 8);
  if (!ImGui::BeginCombo("##grouping", kNames.at(static_cast<std::size_t>(tree.grouping())))) return;
  std::optional<Grouping> chosen;
  for (const Grouping grouping : {Grouping::None, Grouping::Node, Grouping::Stage, Grouping::Replica})
    if (tree.offers(grouping) && ImGui::Selectable(kNames.at(static_cast<std::size_t>(grouping))))
      chosen = grouping;
  ImGui::EndCombo();
  if (chosen) browser.setGrouping(*chosen);
}

void noteButton(TimelineBrowser& browser) {
  const std::optional<Note> note = browser.selectedNote();
  if (ImGui::Button(note ? "Edit note" : "Add note")) ImGui::OpenPopup("note");
  if (!ImGui::BeginPopup("note")) return;
  if (ImGui::IsWindowAppearing()) ImGui::SetKeyboardFocusHere();
  TextField text = fieldWith(note ? note->text : "");
  if (ImGui::InputText("Enter saves", text.data(), text.size(), ImGuiInputTextFlags_EnterReturnsTrue) &&
      browser.saveNote(text.data()))
    ImGui::CloseCurrentPopup();
  ImGui::EndPopup();
}

void controls(TimelineBrowser& browser) {
  if (browser.tree() == nullptr) return;
  groupingChoice(browser, *browser.tree());
  ImGui::SameLine();
  if (bool shown = browser.showsCriticalPath(); ImGui::Checkbox("Critical path", &shown))
    browser.showCriticalPath(shown);
  ImGui::SameLine();
  if (bool shown = browser.showsArrows(); ImGui::Checkbox("Arrows", &shown)) browser.showArrows(shown);
  ImGui::SameLine();
  noteButton(browser);
  ImGui::SameLine();
  ImGui::SetNextItemWidth(ImGui::GetFontSize() * 16);
  TextField text = fieldWith(browser.searchText());
  if (ImGui::InputTextWithHint("##search", "Search", text.data(), text.size())) browser.search(text.data());
  if (ImGui::IsItemDeactivated() && ImGui::IsKeyPressed(ImGui::GetKeyIndex(ImGuiKey_Enter)))
    browser.findNext(ImGui::GetIO().KeyShift);
  for (const bool backwards : {true, false}) {
    ImGui::SameLine();
    if (ImGui::ArrowButton(backwards ? "previous" : "next", backwards ? ImGuiDir_Left : ImGuiDir_Right))
      browser.findNext(backwards);
  }
  ImGui::SameLine();
  ImGui::TextUnformatted(browser.status().c_str());
}

void keys(TimelineBrowser& browser) {
  const ImGuiIO& io = ImGui::GetIO();
  if (!ImGui::IsItemHovered() || io.WantTextInput) return;
  for (const ImWchar typed : io.InputQueueCharacters) {
    const auto key = static_cast<char>(typed < 128 ? std::tolower(typed) : 0);
    browser.press(key);
    browser.release(key);
  }
  if (ImGui::IsKeyPressed(ImGui::GetKeyIndex(ImGuiKey_Escape))) browser.clearSelection();
  if (ImGui::IsKeyPressed(ImGui::GetKeyIndex(ImGuiKey_Home))) browser.view().move(Move::ShowAll);
}

void table(TimelineBrowser& browser, const TimelineDetails::Table& shown, ImVec2 size) {
  const auto columns = static_cast<int>(shown.columns.size());
  if (!ImGui::BeginTable("table", columns,
                         ImGuiTableFlags_ScrollY | ImGuiTableFlags_RowBg | ImGuiTableFlags_Resizable, size))
    return;
  for (const std::string& column : shown.columns) ImGui::TableSetupColumn(column.c_str());
  ImGui::TableSetupScrollFreeze(0, 1);
  ImGui::TableHeadersRow();
  for (const TimelineDetails::Line& line : shown.lines) {
    for (const std::string& cell : line.cells) {
      ImGui::TableNextColumn();
      ImGui::TextUnformatted(cell.c_str());
      if (line.target && ImGui::IsItemClicked()) browser.goTo(*line.target);
    }
  }
  ImGui::EndTable();
}

}  // namespace

void timelineItem(const char* id, TimelineBrowser& browser, Theme theme, const ChartFonts& fonts) {
  ImGui::PushID(id);
  controls(browser);
  browser.update(ImGui::GetIO().DeltaTime);
  const std::shared_ptr<const TimelineDetails> details = browser.details();
  const float height = ImGui::GetContentRegionAvail().y * (details->heading.empty() ? 1 : 0.65F);
  if (ImGui::BeginChild("plot", {0, std::max(height, 1.0F)}, false,
                        ImGuiWindowFlags_NoScrollbar | ImGuiWindowFlags_NoScrollWithMouse)) {
    chartItem("chart", browser.view(), theme, fonts);
    keys(browser);
  }
  ImGui::EndChild();
  if (!details->heading.empty()) ImGui::TextUnformatted(details->heading.c_str());
  const float width =
      ImGui::GetContentRegionAvail().x / static_cast<float>(std::max<std::size_t>(details->tables.size(), 1));
  for (std::size_t index = 0; index < details->tables.size(); ++index) {
    if (index > 0) ImGui::SameLine(0, 0);
    ImGui::PushID(static_cast<int>(index));
    table(browser, details->tables[index], {width, 0});
    ImGui::PopID();
  }
  ImGui::PopID();
}

}  // namespace weft
