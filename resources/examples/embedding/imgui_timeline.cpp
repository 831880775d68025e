// A Dear ImGui program on GLFW, with no Qt, that has a timeline in one of its windows.
#include <GLFW/glfw3.h>
#include <backends/imgui_impl_glfw.h>
#include <backends/imgui_impl_opengl3.h>

#include <iostream>

#include "views/imgui/imgui_timeline.h"

int main(int argc, char** argv) {
  GLFWwindow* window =
      argc == 2 && glfwInit() ? glfwCreateWindow(1200, 700, argv[1], nullptr, nullptr) : nullptr;
  if (window == nullptr) {
    std::cerr << "Usage: imgui_timeline RUN.weft, on a display with OpenGL\n";
    return 2;
  }
  glfwMakeContextCurrent(window);
  ImGui::CreateContext();
  ImGuiIO& io = ImGui::GetIO();
  io.IniFilename = nullptr;
  ImGui_ImplGlfw_InitForOpenGL(window, true);
  ImGui_ImplOpenGL3_Init();

  const weft::ChartFonts fonts = weft::addChartFonts(*io.Fonts, 1);
  weft::ChartView view;
  weft::TimelineBrowser browser(view);
  browser.open(argv[1]);

  while (!glfwWindowShouldClose(window)) {
    glfwWaitEventsTimeout(0.05);
    ImGui_ImplOpenGL3_NewFrame();
    ImGui_ImplGlfw_NewFrame();
    ImGui::NewFrame();
    ImGui::SetNextWindowPos({0, 0});
    ImGui::SetNextWindowSize(io.DisplaySize);
    ImGui::Begin("Run", nullptr, ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove);
    if (ImGui::Button("Show all")) view.move(weft::Move::ShowAll);
    weft::timelineItem("timeline", browser, weft::Theme::Dark, fonts);
    ImGui::End();
    ImGui::Render();
    glViewport(0, 0, static_cast<int>(io.DisplaySize.x * io.DisplayFramebufferScale.x),
               static_cast<int>(io.DisplaySize.y * io.DisplayFramebufferScale.y));
    glClear(GL_COLOR_BUFFER_BIT);
    ImGui_ImplOpenGL3_RenderDrawData(ImGui::GetDrawData());
    glfwSwapBuffers(window);
  }
  ImGui_ImplOpenGL3_Shutdown();
  ImGui_ImplGlfw_Shutdown();
  ImGui::DestroyContext();
  glfwTerminate();
}
