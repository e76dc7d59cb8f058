/* The modes: title, play, and the two endings. */

#include "cavern.h"

#define ENDING_FRAMES 100

void __fastcall__ set_mode(u8 next)
{
    mode = next;
    mode_timer = 0;
}

static void __fastcall__ show_screen(u8 screen)
{
    fetch_room(screen);
    place_hero();
}

static void show_title(void)
{
    clear_progress();
    trial = 0;
    set_mode(MODE_TITLE);
    show_screen(SCREEN_TITLE);
}

static void start_game(void)
{
    health = MAX_HEALTH;
    room_x = trial ? TRIAL_X : QUEST_X;
    room_y = trial ? TRIAL_Y : QUEST_Y;
    enter_room();
    place_hero();
    update_hud();
    set_mode(MODE_PLAY);
    play(SOUND_PRIZE);
}

static void run_title(void)
{
    if (pressed & (BUTTON_SELECT | BUTTON_UP | BUTTON_DOWN)) {
        trial ^= 1;
        play(SOUND_GEM);
    }
    draw_hero();
    sprite_x = 96;
    sprite_y = trial ? 149 : 133;
    sprite_flags = 3;
    put_sprite(frame_count & 16 ? PICTURE_PICK_RAISED : PICTURE_PICK_STRUCK);
    if (pressed & BUTTON_START) start_game();
}

static void run_play(void)
{
    if (pressed & BUTTON_START) {
        set_mode(MODE_PAUSED);
        return;
    }
    update_hero();
    draw_hero();
    if (mode == MODE_PLAY) update_enemies();
}

static void draw_cheer(void)
{
    draw_hero_as(frame_count & 16 ? PICTURE_CHEER : PICTURE_STAND);
}

static void __fastcall__ linger_before(u8 screen)
{
    if (++mode_timer != ENDING_FRAMES) return;
    set_mode(screen == SCREEN_VICTORY ? MODE_VICTORY : MODE_GAME_OVER);
    show_screen(screen);
    update_hud();
}

void main(void)
{
    show_title();
    for (;;) {
        next_frame();
        if (mode == MODE_PLAY) {
            run_play();
            continue;
        }
        switch (mode) {
        case MODE_TITLE:
            run_title();
            break;
        case MODE_PAUSED:
            draw_hero();
            if (pressed & BUTTON_START) set_mode(MODE_PLAY);
            break;
        case MODE_DYING:
            if (mode_timer & 4) draw_hero_as(PICTURE_HURT);
            linger_before(SCREEN_GAME_OVER);
            break;
        case MODE_CHEERING:
            draw_cheer();
            linger_before(SCREEN_VICTORY);
            break;
        default:
            if (mode == MODE_VICTORY) draw_cheer();
            else draw_hero_as(PICTURE_HURT);
            if (pressed & BUTTON_START) show_title();
        }
    }
}
